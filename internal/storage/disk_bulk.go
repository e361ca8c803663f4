package storage

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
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

// publishStaged runs an action on the paths of a staged folder and of its target.
func (d *disk) publishStaged(ctx context.Context, name, token string, do func(source, target string) error) error {
	return d.at(ctx, "publish", name, func(target string) error {
		if err := checkName(token); err != nil {
			return err
		}
		refreshFolder(filepath.Dir(d.Location(token)))
		return do(d.Location(token), target)
	})
}

func (d *disk) PublishFolder(ctx context.Context, name, token string, drop []string) error {
	return d.publishStaged(ctx, name, token, func(source, target string) error {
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
			if err := dropMember(target, member, filepath.Join(filepath.Dir(source), "dropped-"+member)); err != nil {
				return err
			}
		}
		err := os.Rename(source, target)
		if errors.Is(err, fs.ErrExist) {
			err = drain(ctx, source, target, moveMember)
			if err == nil {
				err = syncFolder(target)
			}
		}
		if isGone(err) && lookUp(source) != nil {
			err = lookUp(filepath.Dir(source)) // moved whole by another process, or lost with its scratch folder
		}
		// Also for a spent token: whoever spent it may have died before this step.
		return cmp.Or(syncFolder(filepath.Dir(target)), err)
	})
}

// dropMember moves a file of a folder to a path in a scratch folder. Unlike a removal, that
// fails for one who wakes up after the scratch folder is gone.
func dropMember(folder, member, bin string) error {
	if err := checkName(member); err != nil {
		return err
	}
	if err := os.Rename(filepath.Join(folder, member), bin); !isGone(err) {
		return err
	}
	return nil
}

// drain moves each entry of source into target. It lists until nothing more is moved, since a
// listing of a folder that changes may skip names on a network file system.
func drain(ctx context.Context, source, target string, move func(from, to string) (moved bool, err error)) error {
	for again := true; again; {
		again = false
		var failed error
		err := listFolder(ctx, source, func(entry Entry, _ error) bool {
			moved, err := move(filepath.Join(source, entry.Name), filepath.Join(target, entry.Name))
			again, failed = again || moved, err
			return err == nil
		})
		if err := cmp.Or(err, failed); err != nil {
			return err
		}
	}
	return nil
}

func moveMember(from, to string) (moved bool, err error) {
	err = os.Rename(from, to)
	if isGone(err) && lookUp(from) != nil {
		return false, nil // another process has moved it
	}
	return true, err
}

func (d *disk) PublishTree(ctx context.Context, name, token string, drop []string) error {
	return d.publishStaged(ctx, name, token, func(source, target string) error {
		if err := lookUp(source); err != nil {
			return err
		}
		err := drain(ctx, source, target, func(from, to string) (bool, error) {
			// Another shard's publisher removes the folders that it has emptied.
			return true, retryWhileGone(func() error { return mergeFolder(ctx, from, to) })
		})
		if err != nil {
			return err
		}
		for i, member := range drop {
			subfolder := filepath.Dir(filepath.Join(target, member))
			refreshFolder(subfolder)
			if err := dropMember(target, member, filepath.Join(filepath.Dir(source), "dropped-"+strconv.Itoa(i))); err != nil {
				return err
			}
			_ = syscall.Rmdir(subfolder) // as a rule it is not empty
		}
		_ = syscall.Rmdir(target) // as a rule it is not empty
		return syncTogether(filepath.Dir(target))
	})
}

// mergeFolder leaves source gone. It never makes an empty target, which a crash could leave behind.
func mergeFolder(ctx context.Context, source, target string) error {
	err := os.Rename(source, target)
	if isAny(err, fs.ErrExist, syscall.ENOTDIR) { // the latter for a link to a folder
		err = drain(ctx, source, target, moveMember)
		if err == nil && !syncsTogether {
			err = syncFolder(target)
		}
		if err == nil {
			err = syscall.Rmdir(source)
		}
	}
	if !isGone(err) {
		return err
	}
	if errors.Is(lookUp(source), fs.ErrNotExist) {
		return nil // another process has moved it
	}
	refreshFolder(filepath.Dir(target))
	return errors.Join(err, makeFolder(filepath.Dir(target)))
}
