package similar

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
)

// A ranking numbers the distinct hashes by their best pictures, and keeps the pictures of each.
type ranking struct {
	hashes int
	digest xxh3.Hasher // of all that decides the list

	// ordered has the smallness and id of a hash's best picture and the hash, with those of each picture as the value.
	ordered  *sorter.Sorter
	pictures *sorter.Sorter // as rank, smallness and id
	offers   *sorter.Sorter // as in an election
}

// sort moves the pictures from one sorter, which it closes, to the other.
func (r *ranking) sort(byHash, ordered *sorter.Sorter) error {
	defer byHash.Close() //nolint:errcheck // only scratch
	r.ordered = ordered
	var best sorter.Key
	var data []byte
	records := byHash.Sorted()
	for records.Next() {
		hash, smallness, id := records.Key[0], records.Key[1], records.Key[2]
		data = binary.LittleEndian.AppendUint64(data[:0], smallness)
		data = binary.LittleEndian.AppendUint64(data, id)
		if r.hashes == 0 || hash != best[2] {
			r.hashes++
			best = sorter.Key{smallness, id, hash}
			data = binary.LittleEndian.AppendUint64(data, hash)
			_, _ = r.digest.Write(data) // never fails
			data = data[:0]             // the key says it all
		}
		if err := ordered.Add(best, data); err != nil {
			return err
		}
	}
	return records.Err()
}

// writeList writes the distinct hashes in order, and fills pictures.
func (r *ranking) writeList(list io.Writer) error {
	defer r.ordered.Close() //nolint:errcheck // only scratch
	var last sorter.Key
	var data [hashBytes]byte
	rank, equal := -1, 0
	records := r.ordered.Sorted()
	for records.Next() {
		var err error
		equal++
		if rank < 0 || records.Key != last {
			rank++
			last, equal = records.Key, 1
			binary.LittleEndian.PutUint64(data[:], last[2])
			_, err = list.Write(data[:])
		} else if equal == 2 {
			err = offerItself(r.offers, uint32(rank))
		}
		if err != nil {
			return err
		}
		picture := sorter.Key{uint64(rank), last[0], last[1]}
		if len(records.Value) > 0 {
			picture[1] = binary.LittleEndian.Uint64(records.Value)
			picture[2] = binary.LittleEndian.Uint64(records.Value[8:])
		}
		if err := r.pictures.Add(picture, nil); err != nil {
			return err
		}
	}
	return records.Err()
}

// gather adds the pictures of each hash that has an offer to the group of the best
// one, as the leader's rank, their smallness and their id.
func (r *ranking) gather(members *sorter.Sorter) error {
	defer r.pictures.Close() //nolint:errcheck // only scratch
	defer r.offers.Close()   //nolint:errcheck // only scratch
	pictures, offers := r.pictures.Sorted(), r.offers.Sorted()
	more := offers.Next()
	for more && pictures.Next() {
		rank := pictures.Key[0]
		for more && offers.Key[0] < rank {
			more = offers.Next()
		}
		if !more || offers.Key[0] > rank {
			continue
		}
		if err := members.Add(sorter.Key{offers.Key[2], pictures.Key[1], pictures.Key[2]}, nil); err != nil {
			return err
		}
	}
	return errors.Join(pictures.Err(), offers.Err())
}
