package policy

// hostRate is this worker's share of the user's cap on a host, in requests a second. 0 is any.
func (p *Policy) hostRate(*host) float64 { return p.HostRate }

// wikimediaRate is this worker's share of the requests a second that Wikimedia allows.
func (p *Policy) wikimediaRate() float64 { return WikimediaRate / float64(max(p.Workers, 1)) }
