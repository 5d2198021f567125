package create

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/base/protofields"
	"github.com/kurz-links/kurz/services/internal/testenv/linktest"
	"github.com/kurz-links/kurz/services/internal/transfer/importer"
	"github.com/kurz-links/kurz/services/internal/transfer/linkfile"
)

// update imports a file with --update, and requires a summary of the report. A dry run must foretell that, and
// a repeat must change nothing more.
func (r *transferRig) update(file, want string) *importer.Report {
	r.t.Helper()
	run := func(dryRun bool) *importer.Report {
		report, err := importer.Import(r.ctx(), r, strings.NewReader(file), importer.Options{DryRun: dryRun, File: linkfile.Options{Update: true}})
		r.check(err)
		return report
	}
	dry, done, again := run(true), run(false), run(false)
	if summary(dry) != want || summary(done) != want {
		r.t.Fatalf("the dry run gives %q and the update %q, want %q: %v", summary(dry), summary(done), want, done.Refusals)
	}
	if again.Updated+again.Imported > 0 || again.Refused != done.Refused {
		r.t.Fatalf("the repeat gives %q: %v", summary(again), again.Refusals)
	}
	return done
}

// summary lists each link's changed fields, and the other counts unless they are 0.
func summary(report *importer.Report) string {
	var parts []string
	for _, u := range report.Updates {
		for _, change := range u.Changes {
			parts = append(parts, u.Code+"."+change.Field)
		}
	}
	for i, n := range []int{report.Imported, report.Refused, report.Warned} {
		if n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", []string{"new", "refused", "warned"}[i]))
		}
	}
	return strings.Join(parts, ", ")
}

func (r *transferRig) export(format linkfile.Format) string {
	var file bytes.Buffer
	_, err := importer.Export(r.ctx(), r, &file, importer.ExportOptions{Format: format, WithoutClicks: true})
	r.check(err)
	return file.String()
}

func (r *transferRig) wantRefusal(report *importer.Report, words string) {
	r.t.Helper()
	if !strings.Contains(fmt.Sprint(report.Refusals), words) {
		r.t.Errorf("the refusals %v do not say %q", report.Refusals, words)
	}
}

func TestUpdateChangesOnlyWhatTheFileHas(t *testing.T) {
	r := newTransferRig(t)
	full := protofields.Copy(&kurzv1.PortableLink{Code: "full", Blocked: true, Clicks: 7}, linktest.Changes(t))
	r.want(r.run(false, full, &kurzv1.PortableLink{Code: "total", Url: "https://example.com/t", Title: " =odd\r\n", Blocked: true}), 2, 0, 0)
	before := r.get("full")
	for _, scopes := range [][]auth.Scope{{auth.LinksRead, auth.LinksWrite}, auth.AllScopes()} {
		r.caller.Scopes = scopes
		r.update(r.export(linkfile.CSV), "")
		r.update(r.export(linkfile.JSONL), "")
	}
	r.update("code,blocked,has_password,password_hash,created_at,clicks,url\nfull,false,,,2001-01-01,0,\ntotal,true,,,,,\n", "")

	r.update("code,title,notes\nfull,,https://example.org/\ntotal,Sum,https://example.org/\n", "full.title, total.title")
	r.update("Short link;Labels;Active\nsho.example/full;x|y;\n", "full.tags")
	r.update(`{"code":"full","expires_at":null}`+"\n"+`{"code":"total","max_clicks":2,"tags":[]}`, "full.expires_at, total.max_clicks")
	before.Title, before.Tags, before.ExpiresAt = "", []string{"x", "y"}, nil
	after := r.get("full")
	before.Version, before.UpdatedAt = 4, after.GetUpdatedAt()
	if !proto.Equal(before, after) {
		t.Errorf("the link is %v, want %v", after, before)
	}
}

func TestUpdateImportsTheOtherRowsOnce(t *testing.T) {
	r := newTransferRig(t)
	r.update("code,url,title,disabled,has_password\n"+
		"new,example.com/a,"+strings.Repeat("t", 3000)+",false,false\n,example.com/b,,false,false\nlocked,example.com/c,,false,true\n", "3 new, 2 warned")
	r.wantRefusal(r.update("code,title\nnew,A\nnew,A\nnew,B\nnone,C\n", "new.title, 2 refused"), "line 2 has this code too")
}

func TestUpdateOverwritesNothingUnseen(t *testing.T) {
	r := newTransferRig(t)
	r.run(false, portable("edited", "e"), portable("deleted", "d"))
	r.caller.Workspace = "other"
	r.run(false, portable("theirs", "t"))
	r.caller.Workspace = "w"
	_, err := r.server.api.DeleteLink(r.ctx(), &kurzv1.DeleteLinkRequest{Code: "deleted"})
	r.check(err)

	r.update("code,title,version\nedited,first,1\n", "edited.title")
	r.wantRefusal(r.update("code,title,version\nedited,second,1\n", "1 refused"), "changed since the export")
	r.wantRefusal(r.update("code,title\ndeleted,x\n", "1 refused"), "restore it first")
	r.wantRefusal(r.update("code,url\ntheirs,example.com/mine\n", "1 refused"), "is taken")
	r.wantRefusal(r.update("short_url,url\nold.example/edited,example.com/other\n", "1 refused"), "--map-domain")

	r.caller = auth.Caller{SessionID: "s", UserID: "usr_1", Role: auth.RoleMember, Workspace: "w"}
	r.run(false, portable("own", "o"))
	r.update("code,title\nedited,first\n", "")
	r.wantRefusal(r.update("code,title\nedited,third\nown,x\n", "own.title, 1 refused"), "only its own links")
}

func TestUpdateSetsAndRemovesAPasswordOnlyWhenTold(t *testing.T) {
	r := newTransferRig(t)
	r.run(false, portable("a", "a"))
	r.update("code,has_password,password\na,FALSE,sesame\n", "a.password")
	r.update("code,has_password,password\na,FALSE,\n", "1 warned")
	r.update("code,has_password,version\na,FALSE,2\n", "a.password")
	if r.get("a").GetHasPassword() {
		t.Error("the password is still there")
	}
}

func TestUpdateIgnoresWhatASpreadsheetRewrote(t *testing.T) {
	r := newTransferRig(t)
	l := portable("a", "a")
	l.Title, l.Tags, l.Metadata = "007", []string{"1.5"}, map[string]string{"city": "東京"}
	l.ExpiresAt = timestamppb.New(time.Date(2100, 3, 14, 9, 30, 45, 678901000, time.UTC))
	r.run(false, l, portable("007", "bond"), portable("042", "x"), portable("42", "y"), portable("1-2", "z"), portable("grün", "g"))

	for _, expiry := range []string{"2100-03-14T09:30:45Z", "2100-03-14 09:30:46", "3/14/2100 9:30", "3/14/00 9:30 AM", "14.03.2100 09:31"} {
		r.update("code;expires_at;disabled\na;"+expiry+";FALSCH\n", "")
	}
	r.update(`code;title;tags;metadata`+"\n"+`a;7;1,5;"{""city"":""??""}"`+"\n", "3 warned")
	r.update("code,expires_at\na,2100-03-14\n", "a.expires_at")
	r.update("code,expires_at\na,2200-03-14\n", "a.expires_at")

	const header = "code,url,version\n"
	r.wantRefusal(r.update("code,url\n7,https://example.com/bond\n", "1 refused"), `probably "007"`)
	r.wantRefusal(r.update(header+"42,https://example.com/x,1\n", "1 refused"), `probably "042"`)
	r.update(header+"42,https://example.com/new,1\n8,https://example.com/8,\n", "42.url, 1 new")
	r.wantRefusal(r.update(header+"2-Jan,https://example.com/z,1\ngrÃ¼n,https://example.com/g,1\n", "2 refused"), "spreadsheet had rewritten")
}

func TestUpdateNamesTheWrongSeparator(t *testing.T) {
	r := newTransferRig(t)
	for _, file := range []string{"code,url,version;\na,https://example.com/,1;\n", "code,url,title,version\n\"a,https://example.com/,\"\"x, y\"\",1\"\n"} {
		_, err := importer.Import(r.ctx(), r, strings.NewReader(file), importer.Options{File: linkfile.Options{Update: true}})
		if err == nil || !strings.Contains(err.Error(), "choose the comma") {
			t.Errorf("%q gives %v", file, err)
		}
	}
}
