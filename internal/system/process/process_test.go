package process

import (
	"os/exec"
	"testing"
)

func TestKnownDead(t *testing.T) {
	self := Self()
	if self == (ID{}) {
		t.Skip("processes cannot be told apart without Linux's /proc")
	}
	ended := exec.Command("true")
	if err := ended.Run(); err != nil {
		t.Fatal(err)
	}
	for id, dead := range map[ID]bool{
		self: false,
		{}:   false,
		{"another machine", ended.Process.Pid, "1"}: false,
		{self.Space, ended.Process.Pid, "1"}:        true,
		{self.Space, self.PID, "a former holder"}:   true,
	} {
		if id.KnownDead() != dead {
			t.Errorf("%+v: want dead: %v", id, dead)
		}
	}
}
