package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func TestDiskConforms(t *testing.T) {
	conform(t, func(t *testing.T) Store { return newDisk(filepath.Join(t.TempDir(), "new", "folder")) })
}

func TestS3Conforms(t *testing.T) {
	server := testenv.MinIO(t)
	conform(t, func(t *testing.T) Store {
		store, err := openS3(server.Bucket+"/"+t.Name()+"/", Options{})
		must(t, err)
		store.(*s3Store).pageSize = 3
		return store
	})
}

func TestExclusiveWithoutHardLinks(t *testing.T) {
	store := newDisk(t.TempDir())
	store.link = func(_, _ string) error { return syscall.EPERM }
	exclusiveHasOneWinner(t, store)

	t.Run("or a careful rename", func(t *testing.T) {
		store.root = t.TempDir()
		store.renameNew = func(_, _ string) error { return syscall.EINVAL }
		exclusiveHasOneWinner(t, store)
	})
}

// conform holds a kind of store to the contract of Store.
func conform(t *testing.T, fresh func(*testing.T) Store) {
	for name, check := range map[string]func(*testing.T, Store){
		"missing": missingThings, "names": oddNames, "read": readsEveryWay, "stat": describesFiles,
		"list": listsOneLevel, "exclusive": exclusiveHasOneWinner, "whole": readersSeeWholeFiles,
		"stage": stagesAnySize, "tokens": tokensServeOnce, "discard": discardsOnlyItsName,
		"rivals": rivalUploadsDoNotMix, "remove": removesTrees, "churn": survivesChurn, "cancel": heedsContext,
		"folders": publishesFolders, "ranges": readsRanges,
	} {
		t.Run(name, func(t *testing.T) { check(t, fresh(t)) })
	}
}

func missingThings(t *testing.T, store Store) {
	ctx := t.Context()
	_, err := store.Open(ctx, "a/b")
	wantError(t, err, fs.ErrNotExist, store.Location("a/b"))
	wantList(t, store, "a")
	must(t, store.Remove(ctx, "a"))
	discard(t, store, "a/b")
	wantError(t, store.Publish(ctx, "a/b", "nonsense"), fs.ErrNotExist, store.Location("a/b"))
	_, err = store.Stat(ctx, "")
	wantError(t, err, fs.ErrNotExist, store.Location(""))
}

func oddNames(t *testing.T, store Store) {
	names := []string{" a b", "#?&=+%20", "$x'\"", ".hidden", "é猫"}
	for _, name := range names {
		must(t, store.Put(t.Context(), name+"/"+name, []byte(name), 0))
		wantFile(t, store, name+"/"+name, []byte(name))
		wantList(t, store, name, name)
		must(t, store.Remove(t.Context(), name))
	}
	wantList(t, store, "")
	for _, name := range []string{"../x", "a/../../x", "/x"} {
		wantError(t, store.Put(t.Context(), name, nil, 0), fs.ErrInvalid)
		wantError(t, store.Remove(t.Context(), name+"/absent"), fs.ErrInvalid)
	}
}

func readsEveryWay(t *testing.T, store Store) {
	for _, size := range []int{0, 1, headSize, headSize + 1, headSize + 70_000} {
		data := noise(1, size)
		must(t, store.Put(t.Context(), "f", data, Durable))
		file, err := OpenFile(t.Context(), store.Location("f"), Options{})
		must(t, err)
		if file.Size() != int64(size) {
			t.Errorf("Size = %d, want %d", file.Size(), size)
		}
		got, err := io.ReadAll(file)
		wantBytes(t, got, err, data)
		must(t, errors.Join(race(8, func(i int) error {
			offset := size * i / 8
			got := make([]byte, size-offset+1)
			n, err := file.ReadAt(got, int64(offset))
			if !errors.Is(err, io.EOF) || !slices.Equal(got[:n], data[offset:]) {
				return fmt.Errorf("ReadAt(%d) of %d bytes gave %d and %w", offset, size, n, err)
			}
			return nil
		})...))
		_, err = file.Seek(0, io.SeekStart)
		must(t, err)
		if size != headSize && size != headSize+1 { // it makes a million calls
			must(t, iotest.TestReader(file, data))
		}
		must(t, file.Close())
	}
}

func describesFiles(t *testing.T, store Store) {
	must(t, store.Put(t.Context(), "dir/file", []byte("12345"), 0))
	info, err := Stat(t.Context(), store.Location("dir/file"), Options{})
	must(t, err)
	if info.Size != 5 || info.IsDir || time.Since(info.ModTime).Abs() > time.Hour {
		t.Errorf("the file is described as %+v", info)
	}
	data, modified, err := ReadDated(t.Context(), store, "dir/file", MaxNote)
	wantBytes(t, data, err, []byte("12345"))
	if modified.Sub(info.ModTime).Abs() >= time.Second {
		t.Errorf("the file of %v is read as one of %v", info.ModTime, modified)
	}
	for _, name := range []string{"", "dir"} {
		if info, err := store.Stat(t.Context(), name); err != nil || !info.IsDir {
			t.Errorf("Stat(%q) = %+v, %v", name, info, err)
		}
	}
	_, err = store.Stat(t.Context(), "di")
	wantError(t, err, fs.ErrNotExist)
	_, err = store.Open(t.Context(), "dir")
	wantError(t, err, nil, store.Location("dir"))
}

func listsOneLevel(t *testing.T, store Store) {
	for _, name := range []string{"d/1", "d/2/x", "d/2/y", "d/2.tar", "d/3", "d/4/x/y", "d/5", "d/6", "dx"} {
		must(t, store.Put(t.Context(), name, nil, 0))
	}
	wantList(t, store, "d", "1", "2.tar", "2/", "3", "4/", "5", "6")
	wantList(t, store, "", "d/", "dx")
	for range store.List(t.Context(), "d") {
		break // the runtime panics if the iterator goes on
	}
}

// oneWinner returns the index of the only nil error.
func oneWinner(t *testing.T, errs []error, loss error) int {
	t.Helper()
	winner := slices.Index(errs, nil)
	if winner < 0 {
		t.Fatalf("nobody won: %v", errs)
	}
	for i, err := range errs {
		if i != winner {
			wantError(t, err, loss)
		}
	}
	return winner
}

func exclusiveHasOneWinner(t *testing.T, store Store) {
	for round := range 5 {
		name := fmt.Sprint("claims/", round)
		winner := oneWinner(t, race(8, func(i int) error {
			return store.Put(t.Context(), name, noise(byte(i), 5000), Exclusive|Durable)
		}), fs.ErrExist)
		wantFile(t, store, name, noise(byte(winner), 5000))
	}
	wantList(t, store, "claims", "0", "1", "2", "3", "4")
	must(t, store.Remove(t.Context(), "claims/0"))
	must(t, store.Put(t.Context(), "claims/0", nil, Exclusive))
	wantError(t, store.Put(t.Context(), "claims/0", nil, Exclusive), fs.ErrExist, store.Location("claims/0"))
}

func readersSeeWholeFiles(t *testing.T, store Store) {
	versions := []string{string(noise(1, 90_000)), string(noise(2, 50_000))}
	must(t, store.Put(t.Context(), "f", []byte(versions[0]), 0))
	must(t, errors.Join(race(4, func(i int) (err error) {
		for n := 0; n < 15 && err == nil; n++ {
			var got []byte
			if i < len(versions) {
				err = store.Put(t.Context(), "f", []byte(versions[i]), 0)
				continue
			}
			got, err = readAll(store.Open(t.Context(), "f"))
			if err == nil && !slices.Contains(versions, string(got)) {
				err = fmt.Errorf("read %d bytes of no version", len(got))
			}
		}
		return err
	})...))
}

func stagesAnySize(t *testing.T, store Store) {
	part := firstPart
	if gcs, ok := store.(*gcsStore); ok {
		part = gcs.chunkSize
	}
	for _, size := range []int{0, 1, part, (partsInFlight+2)*part + 1} {
		name, data := fmt.Sprintf("%d/shard.tar", size), noise(3, size)
		_, token := seal(t, store, name, data)
		_, err := store.Stat(t.Context(), name)
		wantError(t, err, fs.ErrNotExist)
		wantList(t, store, "_job/scratch")
		other, err := Open(t.Context(), store.Location(""), Options{})
		must(t, err)
		must(t, other.Publish(t.Context(), name, token))
		wantFile(t, store, name, data)
	}
}

func tokensServeOnce(t *testing.T, store Store) {
	ctx := t.Context()
	must(t, store.Put(ctx, "f", []byte("old"), 0))
	staged, token := seal(t, store, "f", []byte("new"))
	_, err := staged.Write([]byte("late"))
	wantError(t, err, fs.ErrClosed)
	wantFile(t, store, "f", []byte("old"))
	oneWinner(t, race(4, func(int) error { return store.Publish(ctx, "f", token) }), fs.ErrNotExist)
	staged.Abort()
	wantFile(t, store, "f", []byte("new"))

	must(t, store.Put(ctx, "f", []byte("newer"), 0))
	wantError(t, store.Publish(ctx, "f", token), fs.ErrNotExist)
	staged, token = seal(t, store, "f", []byte("aborted"))
	staged.Abort()
	staged.Abort()
	wantError(t, store.Publish(ctx, "f", token), fs.ErrNotExist)
	wantFile(t, store, "f", []byte("newer"))
}

// discard aborts every upload staged for name.
func discard(t *testing.T, store Store, name string) {
	t.Helper()
	uploads, err := store.(Bulk).Uploads(t.Context(), name)
	must(t, err)
	for _, upload := range uploads {
		must(t, store.(Bulk).AbortUpload(t.Context(), upload))
	}
}

func discardsOnlyItsName(t *testing.T, store Store) {
	ctx := t.Context()
	var tokens []string
	for range 5 {
		_, token := seal(t, store, "1.tar", []byte("dead"))
		tokens = append(tokens, token)
	}
	must(t, store.Put(ctx, "1.tar", []byte("done"), 0))
	_, neighbour := seal(t, store, "1.tar.idx", []byte("alive"))
	discard(t, store, "1.tar")
	must(t, store.Publish(ctx, "1.tar.idx", neighbour))
	must(t, store.Remove(ctx, "_job/scratch"))
	for _, token := range tokens {
		wantError(t, store.Publish(ctx, "1.tar", token), fs.ErrNotExist)
	}
	wantFile(t, store, "1.tar", []byte("done"))
}

func rivalUploadsDoNotMix(t *testing.T, store Store) {
	_, first := seal(t, store, "f", noise(1, 1000))
	_, second := seal(t, store, "f", noise(2, 2000))
	must(t, store.Publish(t.Context(), "f", first))
	wantFile(t, store, "f", noise(1, 1000))
	must(t, store.Publish(t.Context(), "f", second))
	wantFile(t, store, "f", noise(2, 2000))
}

// publishesFolders stages two files, and publishes them in place of a third.
func publishesFolders(t *testing.T, store Store) {
	ctx, bulk := t.Context(), store.(Bulk)
	must(t, store.Put(ctx, "00000/old", nil, 0))
	folder, err := bulk.StageFolder(ctx, "scratch")
	must(t, err)
	must(t, folder.Add(ctx, "a", []byte("first")))
	must(t, folder.Add(ctx, "b", []byte("second")))
	token, err := folder.Seal(ctx)
	must(t, err)
	wantList(t, store, "00000", "old")
	must(t, bulk.PublishFolder(ctx, "00000", token, []string{"old"}))
	wantList(t, store, "00000", "a", "b")
	wantFile(t, store, "00000/b", []byte("second"))

	must(t, store.Remove(ctx, "scratch"))
	wantError(t, bulk.PublishFolder(ctx, "00000", token, []string{"a"}), fs.ErrNotExist)
	wantList(t, store, "", "00000/")
	wantList(t, store, "00000", "a", "b")
}

func removesTrees(t *testing.T, store Store) {
	for _, name := range []string{"1/a", "1/b", "1/c/d", "1/c/e", "1/f", "1/g", "1/h", "1.tar", "10/a", "2"} {
		must(t, store.Put(t.Context(), name, nil, 0))
	}
	must(t, errors.Join(race(3, func(int) error { return store.Remove(t.Context(), "1") })...))
	must(t, store.Remove(t.Context(), "2"))
	wantList(t, store, "", "1.tar", "10/")
	must(t, store.Remove(t.Context(), ""))
	wantList(t, store, "")
}

// survivesChurn writes into a folder while others keep removing it.
func survivesChurn(t *testing.T, store Store) {
	ctx := t.Context()
	must(t, errors.Join(race(5, func(i int) (err error) {
		for n := 0; n < 25 && err == nil; n++ {
			name := fmt.Sprintf("a/b/%d-%d", i, n)
			switch i {
			case 0:
				err = store.Put(ctx, name, nil, 0)
			case 1:
				err = store.Put(ctx, name, nil, Exclusive)
			case 2:
				var staged Staged
				staged, err = store.Stage(ctx, name, "a/b/c")
				if err == nil {
					staged.Abort()
				}
			default:
				err = store.Remove(ctx, "a")
			}
		}
		return err
	})...))
}

func heedsContext(t *testing.T, store Store) {
	must(t, store.Put(t.Context(), "f", nil, 0))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, store.Put(ctx, "g", nil, 0), context.Canceled)
	wantError(t, store.Remove(ctx, "f"), context.Canceled)
	var last error
	for _, err := range store.List(ctx, "") {
		last = err
	}
	wantError(t, last, context.Canceled) // silence would read as an empty folder
	wantList(t, store, "", "f")
}
