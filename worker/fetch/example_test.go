package fetch_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch"
)

func Example() {
	site := http.NewServeMux()
	site.HandleFunc("/cat.jpg", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "a cat") })
	server := httptest.NewServer(site)
	defer server.Close()

	// Hosts with names also need Options.Resolver.
	client, err := fetch.New(fetch.Options{AllowAddresses: []string{"localhost"}})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	results := make(chan string, 2)
	for _, name := range []string{"cat", "dog"} {
		err := client.Submit(context.Background(), server.URL+"/"+name+".jpg", func(response *fetch.Response, err error) {
			if err != nil {
				results <- fmt.Sprintf("%s: %v", name, err)
				return
			}
			defer response.Release()
			results <- fmt.Sprintf("%s: %d bytes", name, len(response.Body))
		})
		if err != nil {
			log.Fatal(err)
		}
	}
	client.Drain()
	fmt.Println(<-results)
	fmt.Println(<-results)
	// Unordered output:
	// cat: 5 bytes
	// dog: HTTP Error 404: Not Found
}
