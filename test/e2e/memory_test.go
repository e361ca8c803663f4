package e2e_test

import (
	"fmt"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func TestAPictureThatCannotFitFailsAloneUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	pictures := map[string][]byte{}
	for name, side := range map[string]string{"small": "16", "large": "6000"} {
		pictures[name] = []byte(testenv.Python(t, `
import sys
from PIL import Image
Image.new("RGB", (int(sys.argv[1]),) * 2, "teal").save(sys.stdout.buffer, "gif")`, side))
	}
	w := e2e.New(t, standin.Options{Picture: func(name string) []byte { return pictures[name] }})
	list := w.Write("list.txt", fmt.Sprintf("%s\n%s\n", w.Web.URL("http", "a.test", "/pic/small"), w.Web.URL("http", "a.test", "/pic/large")))
	refused := func(output string, more ...string) {
		t.Helper()
		args := append(w.Network(), list, "--output", output)
		w.Start(append(args, more...)...).Expect(0, row.CauseNoMemory+" (see --max_memory)", "1 row may work later")
		expectCauses(w, output, map[string]int{"success": 1, row.CauseNoMemory: 1})
	}
	refused("flag", "--max_memory", "256MiB")
	refused("shared", "--max_memory", "1GiB", "--local_workers", "4")
	w.Env = append(w.Env, "SLURM_MEM_PER_NODE=300")
	refused("slurm")
	w.Start("retry", "slurm", "--max_memory", "1GiB").Expect(0, "Recovered 1 of the 1 row")
	w.Start(list, "--max_memory", "4").Expect(2, "at least 256MiB")
}
