package recent

import "testing"

func TestKeepsWhatIsUsedAndStaysBounded(t *testing.T) {
	m := New[int, int](10)
	m.Put(-1, 42)
	for i := range 1000 {
		m.Put(i, i)
		if value, ok := m.Get(-1); !ok || value != 42 {
			t.Fatalf("lost the entry in use after %d others", i)
		}
	}
	if _, ok := m.Get(0); ok || len(m.young)+len(m.old) > 20 {
		t.Errorf("holds %d entries, the oldest among them: %v", len(m.young)+len(m.old), ok)
	}
}
