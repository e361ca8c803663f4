// Package row says what can become of a row of a list, in the words that datasets
// keep: its key, its status, its outcome and columns, and the causes of failure.
package row
