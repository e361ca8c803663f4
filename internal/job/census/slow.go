package census

import "net/netip"

// A SlowHost is one whose rows were put off for the last pass.
type SlowHost struct {
	Name string `json:"host"`
	Rows int64  `json:"rows"`
	// PerSecond is what the whole job got to ask of it, or 0 if that is not known.
	PerSecond float64 `json:"requests_per_second"`
	// Capped says that a limit of the job set that pace, so that more workers would not help.
	Capped bool `json:"capped"`
	// Limited says that the host refused a higher one.
	Limited bool `json:"limited"`
	// Address is set if it is a server that names share.
	Address netip.AddrPort `json:"address,omitzero"`
}

// Seconds is how long its rows take, or 0 if that is not known.
func (h SlowHost) Seconds() float64 {
	if h.PerSecond == 0 {
		return 0
	}
	return float64(h.Rows) / h.PerSecond
}
