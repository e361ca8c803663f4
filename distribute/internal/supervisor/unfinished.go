package supervisor

import (
	"fmt"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
)

// An UnfinishedError names the shards that a run left without a stats file.
type UnfinishedError struct {
	// Shards is in the notation of Options.Range.
	Shards string
	// Cause is why, if that is known.
	Cause error
}

func (e *UnfinishedError) Error() string {
	shards, _ := shardset.Parse(e.Shards) // only to shorten it
	message := fmt.Sprintf("unfinished: %s; run the same command again to go on", shards.Named())
	if e.Cause != nil {
		return fmt.Sprintf("%v\n%s", e.Cause, message)
	}
	return message
}

func (e *UnfinishedError) Unwrap() error { return e.Cause }
