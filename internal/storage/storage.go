// Package storage is the one way to lists, plans and datasets, on a disk or in
// an object store. It asks nothing of a file system that NFS or Lustre lack:
// no locks, only atomic renames and exclusive creates.
package storage

import (
	"context"
	"io"
	"iter"
	"time"
)

// A Folder holds files to read. Names are relative to it and use slashes.
//
// Every error names the full location. One about a missing file matches
// fs.ErrNotExist. A Folder is safe for concurrent use.
type Folder interface {
	// Open opens a file for reading. The caller closes it.
	Open(ctx context.Context, name string) (File, error)
	// Stat describes a file or a folder; "" is the Folder itself.
	Stat(ctx context.Context, name string) (Info, error)
	// List yields what lies directly in a folder, in no set order. A Store does so in
	// bounded memory, and takes a folder that does not exist for empty. A web server refuses.
	List(ctx context.Context, dir string) iter.Seq2[Entry, error]
	// Location is the path or URL of name, as a user would type it.
	Location(name string) string
}

// A Store is a Folder that can be written to. Folders come into being as files are written.
type Store interface {
	Folder
	// Put writes a small file. Readers see all of it or none of it.
	Put(ctx context.Context, name string, data []byte, mode Mode) error
	// Stage starts a file of any size that will be published as name. Until
	// then its bytes lie out of sight, under the folder scratch if the store
	// needs a place for them.
	Stage(ctx context.Context, name, scratch string) (Staged, error)
	// Publish gives a sealed file its name, durably and at once, replacing
	// any file there. Any process may call it. A token that was already
	// published or discarded gives fs.ErrNotExist and changes nothing.
	Publish(ctx context.Context, name, token string) error
	// Remove deletes a file, or a folder with all in it. Nothing to delete is
	// no error.
	Remove(ctx context.Context, name string) error
	// ReadRange fills into with a file's bytes from offset on. In an object store that
	// takes one request. If the file ends too soon, the error matches io.ErrUnexpectedEOF.
	ReadRange(ctx context.Context, name string, offset int64, into []byte) error
}

// A File is open for reading, in sequence or at any offset.
type File interface {
	io.ReadSeekCloser
	io.ReaderAt
	Size() int64
}

// A Clock is a Store that can tell its time without being written to.
type Clock interface {
	// Now reports false until the store has answered a request.
	Now() (time.Time, bool)
}

// Staged is a file on its way to Publish. It needs no buffer in front of it.
type Staged interface {
	io.Writer
	// Seal makes the bytes durable and returns the token that publishes them.
	Seal() (token string, err error)
	// Abort drops the file, sealed or not. After Publish it does nothing.
	Abort()
}

// Info describes a file. ModTime is on the store's clock, not ours.
type Info struct {
	Size    int64
	ModTime time.Time
	IsDir   bool
	// ContentID changes with the content. The Hub gives it in place of a ModTime.
	ContentID string
}

// An Entry is a name within a folder.
type Entry struct {
	Name  string
	IsDir bool
}

// Mode holds the guarantees asked of Put, combined with |.
type Mode int

const (
	// Durable returns only once the file would survive a power loss.
	Durable Mode = 1 << iota
	// Exclusive fails with fs.ErrExist if the name is taken. Of several
	// racing writers exactly one succeeds.
	Exclusive
)

// Options says how to reach object stores.
type Options struct {
	// S3Endpoint is the URL of an S3-compatible store; empty means AWS.
	S3Endpoint string
	// Hub reads hf:// locations. If it is nil, each is read at its latest commit.
	Hub *Hub
}

// Bulk is what committing a shard needs beyond Store: whole folders of small
// files, and a sweep of dead uploads that can spare live ones. Every Store that
// Open returns has it.
type Bulk interface {
	// StageFolder starts a folder under scratch, which Remove drops with it.
	StageFolder(ctx context.Context, scratch string) (StagedFolder, error)
	// PublishFolder durably moves the files of a sealed folder into the folder
	// name, each at once, and deletes the files there that drop names. Other
	// files stay. A symbolic link at name is replaced, and never followed. It may be
	// repeated and run by several processes together. Once the scratch folder is
	// gone it changes nothing, and gives fs.ErrNotExist.
	PublishFolder(ctx context.Context, name, token string, drop []string) error
	// PublishTree is PublishFolder for files that lie in subfolders, which others
	// may publish into at the same time. A folder that drop empties goes too.
	PublishTree(ctx context.Context, name, token string, drop []string) error
	// Uploads lists the files staged for name, whoever staged them, that lie
	// outside any scratch folder.
	Uploads(ctx context.Context, name string) ([]Upload, error)
	// AbortUpload drops one of those, if it is still there.
	AbortUpload(ctx context.Context, upload Upload) error
}

// A StagedFolder is a folder on its way to PublishFolder.
type StagedFolder interface {
	// Add writes a file, for PublishTree as SUBFOLDER/FILE. It is safe for concurrent use.
	Add(ctx context.Context, name string, data []byte) error
	// Seal makes all files durable and returns the token that publishes them.
	Seal(ctx context.Context) (token string, err error)
}

// An Upload is a file that was staged for Name.
type Upload struct{ Name, ID string }

// stagedFolderName is the place of a staged folder within its scratch folder.
const stagedFolderName = "folder"

// stagesInScratch is for a store whose staged files all lie under their scratch folders.
type stagesInScratch struct{}

func (stagesInScratch) Uploads(context.Context, string) ([]Upload, error) { return nil, nil }

func (stagesInScratch) AbortUpload(context.Context, Upload) error { return nil }
