package storage

import "context"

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
