package storage

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
)

type diskFolder struct {
	disk *disk
	name string
}

func (d *disk) StageFolder(ctx context.Context, scratch string) (StagedFolder, error) {
	folder := diskFolder{d, path.Join(scratch, stagedFolderName)}
	return folder, d.at(ctx, "write", folder.name, makeFolder)
}

// Add never makes the folder again, which would hide that earlier files are lost.
func (f diskFolder) Add(ctx context.Context, name string, data []byte) error {
	return f.disk.at(ctx, "write", path.Join(f.name, name), func(target string) error {
		// With O_NONBLOCK, Go spends four calls fewer on offering the file to its poller.
		const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL | syscall.O_NONBLOCK
		file, err := os.OpenFile(target, flags, 0o666)
		if errors.Is(err, fs.ErrNotExist) && path.Dir(name) != "." {
			if err := os.Mkdir(filepath.Dir(target), 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
			file, err = os.OpenFile(target, flags, 0o666)
		}
		if err != nil {
			return err
		}
		_, err = file.Write(data)
		return finish(file, err, !syncsTogether)
	})
}

func (f diskFolder) Seal(ctx context.Context) (string, error) {
	return f.name, f.disk.at(ctx, "write", f.name, syncTogether)
}

func (d *disk) PublishFolder(ctx context.Context, name, token string, drop []string) error {
	return d.at(ctx, "publish", name, func(target string) error {
		if err := checkName(token); err != nil {
			return err
		}
		source := d.Location(token)
		refreshFolder(filepath.Dir(source))
		refreshFolder(target)
		// What a link leads to may be another dataset's, so the link itself is replaced.
		if IsLink(target) {
			if err := lookUp(source); err != nil {
				return err
			}
			if err := Unlink(target); err != nil {
				return err
			}
		}
		for _, member := range drop {
			if err := checkName(member); err != nil {
				return err
			}
			// Unlike a removal, this fails for one who wakes up after the scratch folder is gone.
			err := os.Rename(filepath.Join(target, member), filepath.Join(filepath.Dir(source), "dropped-"+member))
			if err != nil && !isAny(err, fs.ErrNotExist, syscall.ESTALE) {
				return err
			}
		}
		err := os.Rename(source, target)
		if errors.Is(err, fs.ErrExist) {
			err = moveMembers(ctx, source, target)
			if err == nil {
				err = syncFolder(target)
			}
		}
		if isAny(err, fs.ErrNotExist, syscall.ESTALE) && lookUp(source) != nil {
			err = lookUp(filepath.Dir(source)) // moved whole by another process, or lost with its scratch folder
		}
		// Also for a spent token: whoever spent it may have died before this step.
		return cmp.Or(syncFolder(filepath.Dir(target)), err)
	})
}

// moveMembers lists until nothing is left, since a listing of a folder that
// changes may skip names on a network file system.
func moveMembers(ctx context.Context, source, target string) error {
	for moved := true; moved; {
		moved = false
		var failed error
		err := listFolder(ctx, source, func(entry Entry, _ error) bool {
			from := filepath.Join(source, entry.Name)
			failed = os.Rename(from, filepath.Join(target, entry.Name))
			if isAny(failed, fs.ErrNotExist, syscall.ESTALE) && lookUp(from) != nil {
				failed = nil // another process has moved it
				return true
			}
			moved = true
			return failed == nil
		})
		if err != nil {
			return err
		}
		if failed != nil {
			return failed
		}
	}
	return nil
}

// Uploads finds none: on a disk every staged file lies under its scratch folder.
func (d *disk) Uploads(context.Context, string) ([]Upload, error) { return nil, nil }

func (d *disk) AbortUpload(context.Context, Upload) error { return nil }
