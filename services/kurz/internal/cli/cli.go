// Package cli holds the commands that are clients of a running server.
package cli

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"time"

	"github.com/kurz-links/kurz/pkg/client"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
)

// DefaultServer is where `kurz serve` listens for gRPC by default.
const DefaultServer = "127.0.0.1:8082"

// Commands holds all client commands. Only the flags in connection can also be set by environment
// variables, so that a stray KURZ_URL can't edit a link.
type Commands struct {
	Shorten  shortenCommand  `cmd:"" help:"Create a link and print its short URL."`
	List     listCommand     `cmd:"" help:"List and search links, newest first."`
	Show     showCommand     `cmd:"" help:"Show a link."`
	Edit     editCommand     `cmd:"" help:"Change one link, or many."`
	Delete   deleteCommand   `cmd:"" help:"Move links to the bin. Their codes are never given out again."`
	Undelete undeleteCommand `cmd:"" help:"Restore links that were deleted in the last 30 days."`
	Purge    purgeCommand    `cmd:"" help:"Erase links for good. Only their codes are kept."`
	Tag      tagCommands     `cmd:"" aliases:"tags" help:"List, rename and merge tags."`
	Stats    statsCommand    `cmd:"" help:"Chart the clicks of a link, or of the workspace."`
	Clicks   clicksCommand   `cmd:"" help:"List single clicks, newest first, or export them."`
	Report   reportCommands  `cmd:"" help:"Share the stats of a link, a campaign or a tag as a page that needs no sign-in."`
	Watch    watchCommand    `cmd:"" help:"Print clicks as they happen."`
	Misses   missesCommand   `cmd:"" help:"List the unknown paths that visitors ask for most."`
	Batch    batchCommand    `cmd:"" help:"Create a link for each line of a file."`
	Import   importCommand   `cmd:"" help:"Import links from a file, such as another shortener's export."`
	Export   exportCommand   `cmd:"" help:"Write every link to standard output."`
	QR       qrCommand       `cmd:"" name:"qr" help:"Draw a link's QR code."`
	HandOn   handOnCommand   `cmd:"" help:"Give all of one person's links to another member."`
	LookUp   lookUpCommand   `cmd:"" help:"Show the link behind a short URL. The admin key finds it in any workspace."`
	Block    blockCommand    `cmd:"" help:"Take a link down, in any workspace. Needs the admin key."`
	Unblock  unblockCommand  `cmd:"" help:"Undo a takedown. Needs the admin key."`

	Conversion conversionCommands `cmd:"" help:"Report the sign-ups and sales that clicks led to."`

	Workspace workspaceCommands `cmd:"" help:"Manage workspaces."`
	Key       keyCommands       `cmd:"" help:"Manage API keys."`
	AdminKey  adminKeyCommands  `cmd:"" help:"Manage the admin key."`
	Domain    domainCommands    `cmd:"" help:"Manage short domains."`
	Webhook   webhookCommands   `cmd:"" help:"Manage webhooks."`
	Audit     auditCommand      `cmd:"" help:"Show who changed what, newest first."`

	Invite     inviteCommand      `cmd:"" help:"Print a link with which a person joins the workspace, or a member sets a new password."`
	Invitation invitationCommands `cmd:"" help:"List and revoke invitations."`
	Member     memberCommands     `cmd:"" help:"Manage a workspace's members."`
	Account    accountCommands    `cmd:"" help:"Manage the accounts of all workspaces. Needs the admin key."`

	Backup  backupCommand  `cmd:"" help:"Save all links, control data and counts of a running server. Needs the admin key."`
	Restore restoreCommand `cmd:"" help:"Load a backup into an empty data directory, or empty tables."`
	Check   checkCommand   `cmd:"" help:"Verify every file in the data directory of a stopped server, without changing any."`

	Completion completionCommand `cmd:"" help:"Print a script that completes commands and flags in your shell."`
}

// connection holds the flags that every client command has.
type connection struct {
	Server  string `group:"Connection" default:"127.0.0.1:8082" help:"The server's gRPC address."`
	Key     string `group:"Connection" placeholder:"KEY" help:"The API key. By default, the admin key in the data directory."`
	DataDir string `group:"Connection" default:"./kurz-data" help:"Where to look for the admin key."`
	TLS     bool   `group:"Connection" name:"tls" help:"Connect over TLS."`
	TLSCA   string `group:"Connection" name:"tls-ca" placeholder:"FILE" help:"Connect over TLS, and trust these PEM certificates."`
	JSON    bool   `name:"json" env:"-" help:"Print JSON, in the format of the REST API."`
}

// call connects to the server, runs f, and makes its error readable.
func (c *connection) call(f func(*client.Client) error) error {
	var (
		options client.Options
		err     error
	)
	if options.Key, err = c.key(); err != nil {
		return err
	}
	if c.TLS || c.TLSCA != "" {
		options.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
		if options.TLS.RootCAs, err = rpc.LoadCA(c.TLSCA); err != nil {
			return err
		}
	}
	kurz, err := client.New(c.Server, options)
	if err != nil {
		return fmt.Errorf("--server: %w", err)
	}
	defer kurz.Close()

	return c.explain(f(kurz))
}

func (c *connection) key() (string, error) {
	// A server that was started with KURZ_ADMIN_KEY uses that key, and writes no key file.
	if key := cmp.Or(c.Key, os.Getenv("KURZ_ADMIN_KEY")); key != "" {
		return key, nil
	}
	key, err := auth.ReadKeyFile(c.DataDir)
	if errors.Is(err, fs.ErrNotExist) {
		// If no server is running, report that. The missing key is only a consequence.
		if !listening(c.Server) {
			return "", WithExitCode(exitUnavailable, c.noServer())
		}
		err = fmt.Errorf("no key: there is no %s; pass --key, or the server's --data-dir", auth.KeyFile(c.DataDir))
	}
	return key, WithExitCode(exitKey, err)
}

func listening(address string) bool {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	return err == nil && conn.Close() == nil
}

// inWorkspace holds the flag of the commands that the admin key can run for any workspace.
type inWorkspace struct {
	Workspace string `env:"-" placeholder:"ID" help:"Act in this workspace instead of the key's own. Needs the admin key."`
}
