package create

import (
	"strings"
	"testing"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/transfer/importer"
	"github.com/kurz-links/kurz/services/internal/transfer/linkfile"
)

func TestImportSaysHowToGetPastATakenCode(t *testing.T) {
	r := newTransferRig(t)
	r.run(false, portable("live", "l"), portable("gone", "g"))
	r.wantRefusal(r.run(false, portable("live", "other")), "--update")

	_, err := r.server.api.DeleteLink(r.ctx(), &kurzv1.DeleteLinkRequest{Code: "gone"})
	r.check(err)
	r.wantRefusal(r.run(false, portable("gone", "g")), "in the bin")

	_, err = r.server.api.links.Purge(r.ctx(), r.caller.Actor(), r.caller.Workspace, link.Ref{Code: "gone"})
	r.check(err)
	r.wantRefusal(r.run(false, portable("gone", "g")), "erased for good")
}

func TestUpdateNamesAHeaderWithNothingToChange(t *testing.T) {
	r := newTransferRig(t)
	for _, file := range []string{"code\na\n", "code,owner_id\na,usr_1\n"} {
		_, err := importer.Import(r.ctx(), r, strings.NewReader(file), importer.Options{File: linkfile.Options{Update: true}})
		if err == nil || !strings.Contains(err.Error(), "no column that an import can set") {
			t.Errorf("%q gives %v", file, err)
		}
	}
}
