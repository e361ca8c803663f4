package writer

import (
	"context"
	"fmt"
	"maps"
)

// Unchanged names the files of a done shard that a further pass leaves alone.
type Unchanged struct {
	earlier  Stats
	metadata bool // as well as the samples
}

// KeepWhatCan is for a pass that changes no successful row of the shard with the given
// stats, and with sameRows no other row either. It returns nil if every file must be
// written all the same: where pictures and changed rows share a file, and where
// img2dataset wrote them, in another order.
func KeepWhatCan(earlier Stats, sameRows bool) *Unchanged {
	holdsFailedRows := traits(earlier.Layout).InColumn || earlier.Layout.GroupRows
	if earlier.FormatVersion == 0 || (holdsFailedRows && !sameRows) {
		return nil
	}
	return &Unchanged{earlier: earlier, metadata: sameRows}
}

// keepUnchanged enters the files that stay in the new stats and the journal.
func (a *attempt) keepUnchanged(ctx context.Context, stats *Stats, j *journal) error {
	u := a.shard.Unchanged
	if u == nil {
		return nil
	}
	if u.earlier.Layout != a.shard.Layout {
		return fmt.Errorf("shard %s cannot keep files of another layout", a.shard.name())
	}
	maps.Copy(stats.Files, u.earlier.Files)
	j.BuildsOn = u.earlier.Pass
	if u.metadata {
		return nil
	}
	return a.checkMetadataDigest(ctx, a.shard.name(), u.earlier) // so that no damage is copied under a new checksum
}
