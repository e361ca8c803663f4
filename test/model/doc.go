// Package model runs random sequences of commands on small datasets, alone and two at
// once, with kills, full disks, damaged files and links that die. After each step a
// model in memory says which pictures must be there and which must not.
//
//	go test ./test/model                               half a minute, from seed 1
//	go test ./test/model -timeout 0 -duration 1h -seed 1000
//	go test ./test/model -duration 0 -seed 17 -v       that sequence alone, with its steps
//	go test ./test/model -binary /path/to/img2dataset-go
//
// A seed fixes every choice, but not how far a killed command had come or who wins a
// race. Replay a failure that depends on those with -count.
package model
