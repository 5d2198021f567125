package cli

import (
	"context"
	"os"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/pkg/client"
)

type missesCommand struct {
	Domain string `env:"-" placeholder:"HOST" help:"Only the paths on this short domain."`
	CSV    bool   `env:"-" name:"csv" help:"Print the first 1,000 as CSV."`
	limitFlag
	inWorkspace
	connection
}

func (c *missesCommand) Run(ctx context.Context) error {
	switch {
	case c.CSV && c.JSON:
		return usagef("--csv and --json can't be used together")
	case c.CSV && c.Limit != nil:
		return usagef("--csv and --limit can't be used together")
	}
	return c.call(func(kurz *client.Client) error {
		if c.CSV {
			file, err := kurz.ExportMisses(ctx, &kurzv1.ExportMissesRequest{Domain: c.Domain, WorkspaceId: c.Workspace})
			if err == nil {
				_, err = os.Stdout.Write(file.GetData())
			}
			return err
		}
		limit, size := c.limit(c.JSON)
		return listing[*kurzv1.Miss]{
			field: "misses", none: "No visitor has lately asked for an unknown path on this workspace's own domains.",
			header: []string{"VISITS", "DOMAIN", "PATH", "ALIAS"},
			row: func(m *kurzv1.Miss) []string {
				return []string{number(m.GetVisits()), m.GetDomain(), m.GetPath(), m.GetAlias()}
			},
		}.print(c.JSON, upTo(limit, "path", pages(func(token string) ([]*kurzv1.Miss, string, error) {
			page, err := kurz.ListMisses(ctx, &kurzv1.ListMissesRequest{Domain: c.Domain, PageSize: size, PageToken: token, WorkspaceId: c.Workspace})
			if token == "" {
				warnOfGaps(page.GetMissingRegions(), nil)
			}
			return page.GetMisses(), page.GetNextPageToken(), err
		})))
	})
}
