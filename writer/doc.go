// Package writer is the dataset on a disk or in an object store: it commits
// shards in img2dataset's five output formats, reads them back and checks them.
//
// A shard is done exactly when its stats file exists. Any number of processes
// may commit one shard at once, and any of them may die or freeze at any step:
// the shard still comes whole from one attempt. docs/dataset-format.md describes
// the files and the commit.
package writer
