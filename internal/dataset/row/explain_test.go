package row

import "testing"

func TestExplain(t *testing.T) {
	t.Parallel()
	for cause, want := range map[string]Explanation{
		"HTTP Error 404: Not Found":               {Dead, false, ""},
		"HTTP Error 403: Go away":                 {Refused, false, ""},
		"HTTP Error 429: Too Many Requests":       {Refused, true, "--host_rate"},
		"HTTP Error 522: ":                        {Unavailable, true, ""},
		"HTTP Error 500: Internal Server Error":   {Unavailable, true, ""},
		"HTTP Error 403: Forbidden (unconfirmed)": {Refused, true, ""},
		CauseNoHost:                    {Dead, false, ""},
		CauseOptOut:                    {Refused, false, ""},
		CauseHostRefuses:               {Refused, true, "--host_rate"},
		CauseGuard:                     {Ours, false, "--allow_addresses"},
		"timed out":                    {Unavailable, true, "--timeout"},
		"The read operation timed out": {Unavailable, true, "--timeout"},
		"Image decoding error":         {Other, false, ""},
		UnreadFormat("HEIC"):           {Other, false, ""},

		"<urlopen error [Errno -2] Name or service not known>":                       {Dead, true, ""},
		"<urlopen error [Errno -3] Temporary failure in name resolution>":            {Ours, true, "--dns recursive"},
		"<urlopen error [SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed>": {Dead, false, "--ignore_ssl_certificate"},
		"URL can't contain control characters. '/a b.jpg' (found at least ' ')":      {Ours, true, ""},
		"Remote end closed connection without response":                              {Unavailable, true, ""},
	} {
		if got := Explain(cause); got != want {
			t.Errorf("%q: %+v, want %+v", cause, got, want)
		}
	}
}
