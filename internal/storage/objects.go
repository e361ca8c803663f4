package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"path"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// A bucket makes the requests that all object stores have. Each method but get
// repeats its request while failures are transient. A missing key is fs.ErrNotExist.
type bucket interface {
	get(ctx context.Context, key string, part span) (*reply, error)
	head(ctx context.Context, key string) (object, error)
	// page lists keys. With a delimiter, those that share a folder come as one.
	page(ctx context.Context, prefix, delimiter, token string, size int) (page, error)
	// put fails with fs.ErrExist if it is exclusive and the key is taken.
	put(ctx context.Context, key string, data []byte, exclusive bool) error
	copy(ctx context.Context, from, to string) error
	// remove takes up to a page of keys, and passes over those that are missing.
	remove(ctx context.Context, keys ...string) error
}

type object struct {
	Info
	// write is a random id of the write that made the object. After a lost reply
	// it tells our write from a rival's with equal bytes.
	write string
}

type page struct {
	keys []string
	more bool
	next string // the token that asks for more
}

// objectStore is all of a Store under a prefix of a bucket, except staging.
type objectStore struct {
	objects  bucket
	link     *network
	root     string // the bucket's URL
	prefix   string // with no slash at either end
	pageSize int
}

func newObjectStore(objects bucket, link *network, root, prefix string) objectStore {
	const mostPerPage = 1000 // the stores' own limit
	return objectStore{objects: objects, link: link, root: root, prefix: strings.Trim(prefix, "/"), pageSize: mostPerPage}
}

func (s *objectStore) key(name string) string {
	name = path.Clean(name)
	if name == "." {
		return s.prefix
	}
	return folderPrefix(s.prefix) + name
}

func folderPrefix(key string) string {
	if key == "" {
		return ""
	}
	return key + "/"
}

func (s *objectStore) Location(name string) string { return Join(s.root, s.key(name)) }

// at runs an action on the key of name and explains its failure.
func (s *objectStore) at(action, name string, do func(key string) error) error {
	err := checkName(name)
	if err == nil {
		err = do(s.key(name))
	}
	return Explain(action, s.Location(name), err)
}

func (s *objectStore) Now() (time.Time, bool) { return s.link.now() }

func (s *objectStore) Open(ctx context.Context, name string) (File, error) {
	err := checkName(name)
	if s.key(name) == "" {
		err = errors.New("it is a bucket, not a file")
	}
	if err != nil {
		return nil, Explain("read", s.Location(name), err)
	}
	return openRemote(ctx, s.link, s.Location(name), func(ctx context.Context, part span) (*reply, error) {
		return s.objects.get(ctx, s.key(name), part)
	})
}

func (s *objectStore) ReadRange(ctx context.Context, name string, offset int64, into []byte) error {
	if len(into) == 0 {
		return nil
	}
	return s.at("read", name, func(key string) error {
		// Its size is taken to end with the range, so that no more is asked for.
		end := offset + int64(len(into))
		file := &remoteFile{ctx: ctx, network: s.link, ranged: true, version: version{size: end}}
		file.get = func(ctx context.Context, part span) (*reply, error) {
			answer, err := s.objects.get(ctx, key, part)
			if err == nil && answer.size >= end {
				answer.size = end
			}
			return answer, err
		}
		c := &cursor{file: file, offset: offset}
		defer c.hangUp()
		_, err := io.ReadFull(c, into)
		if errors.Is(err, ErrChanged) { // from the size that it was taken to have
			return io.ErrUnexpectedEOF
		}
		return err
	})
}

func (s *objectStore) Stat(ctx context.Context, name string) (info Info, err error) {
	err = s.at("read", name, func(key string) error {
		if key != "" {
			object, err := s.objects.head(ctx, key)
			if !errors.Is(err, fs.ErrNotExist) {
				info = object.Info
				return err
			}
		}
		// A folder exists while something is in it.
		page, err := s.objects.page(ctx, folderPrefix(key), "/", "", 1)
		if err != nil {
			return err
		}
		if key != "" && len(page.keys) == 0 && !page.more {
			return fs.ErrNotExist
		}
		info.IsDir = true
		return nil
	})
	return info, err
}

var errEnough = errors.New("the caller has seen enough")

// eachPage visits the pages of the listing of a folder.
func (s *objectStore) eachPage(ctx context.Context, key, delimiter string, visit func(keys []string) error) error {
	for token := ""; ; {
		page, err := s.objects.page(ctx, folderPrefix(key), delimiter, token, s.pageSize)
		if err == nil {
			err = visit(page.keys)
		}
		if err != nil || !page.more {
			return err
		}
		if page.next == token {
			return errors.New("the store's listing does not advance")
		}
		token = page.next
	}
}

func (s *objectStore) List(ctx context.Context, dir string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		err := s.at("list", dir, func(folder string) error {
			return s.eachPage(ctx, folder, "/", func(keys []string) error {
				for _, key := range keys {
					name, isDir := strings.CutSuffix(strings.TrimPrefix(key, folderPrefix(folder)), "/")
					// Consoles mark a folder with an empty object of its own name.
					if name == "" || isTemporary(name) {
						continue
					}
					if !yield(Entry{Name: name, IsDir: isDir}, nil) {
						return errEnough
					}
				}
				return nil
			})
		})
		if err != nil && !errors.Is(err, errEnough) {
			yield(Entry{}, err)
		}
	}
}

// Put is always durable, as a store answers only once it has the object.
func (s *objectStore) Put(ctx context.Context, name string, data []byte, mode Mode) error {
	return s.at("write", name, func(key string) error { return s.objects.put(ctx, key, data, mode&Exclusive != 0) })
}

func (s *objectStore) Remove(ctx context.Context, name string) error {
	return s.at("remove", name, func(key string) error {
		if key != "" {
			if err := s.objects.remove(ctx, key); err != nil {
				return err
			}
		}
		return s.eachPage(ctx, key, "", func(keys []string) error { return s.objects.remove(ctx, keys...) })
	})
}

// writtenBy reports whether the object at key is there, and from that write.
func writtenBy(ctx context.Context, objects bucket, key, write string) (bool, error) {
	object, err := objects.head(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && object.write == write, err
}

// unlessOurs drops the refusal of a repeated request if the object at key is from its own
// write. An earlier try then took effect, and only the reply was lost.
func unlessOurs(ctx context.Context, objects bucket, key, write string, tries int, err error) error {
	if tries <= 1 || !isAny(err, fs.ErrExist, fs.ErrNotExist) {
		return err
	}
	ours, headErr := writtenBy(ctx, objects, key, write)
	if ours || headErr != nil {
		return headErr
	}
	return err
}

// forEach makes a request for each key, many at once, until one fails.
func forEach(ctx context.Context, keys []string, request func(ctx context.Context, key string) error) error {
	const parallel = 32 // each is a round trip that carries no data
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(parallel)
	for _, key := range keys {
		requests.Go(func() error { return request(ctx, key) })
	}
	return requests.Wait()
}

// writeField is the metadata that holds object.write.
const writeField = "Write-Id"
