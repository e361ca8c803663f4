package resolver_test

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"

	"github.com/img2dataset-go/img2dataset-go/resolver"
)

// An HTTP client whose host names go through the resolver.
func ExampleResolver_DialContext() {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()

	r, err := resolver.New(resolver.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close() //nolint:errcheck // always nil
	client := http.Client{Transport: &http.Transport{DialContext: r.DialContext}}

	response, err := client.Get(fmt.Sprintf("http://images.localhost:%d/", server.Listener.Addr().(*net.TCPAddr).Port))
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close() //nolint:errcheck // only read
	fmt.Println(response.Status, "after", r.Stats().Lookups, "lookup")
	// Output: 200 OK after 1 lookup
}
