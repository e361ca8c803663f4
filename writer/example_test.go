package writer_test

import (
	"context"
	"fmt"
	"log"

	"github.com/img2dataset-go/img2dataset-go/writer"
)

// Read the rows of every done shard, whatever its format.
func ExampleDataset_Read() {
	ctx := context.Background()
	dataset, err := writer.Open(ctx, "testdata/v1/webdataset", "")
	if err != nil {
		log.Fatal(err)
	}
	for name, err := range dataset.Done(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		shard, err := dataset.Read(ctx, name, true)
		if err != nil {
			log.Fatal(err)
		}
		for row := range shard.Rows {
			outcome, err := shard.Outcome(row)
			if err != nil {
				log.Fatal(err)
			}
			fmt.Println(name, row, outcome.Status, len(outcome.Image))
		}
		if err := shard.Close(); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// 00002 0 success 240
	// 00002 1 failed_to_download 0
	// 00002 2 success 264
	// 00002 3 failed_to_resize 0
	// 00002 4 success 288
}
