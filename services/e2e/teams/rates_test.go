package teams

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/e2e/internal/rig"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

// Amounts a minute.
const (
	keyRate       = 10
	workspaceRate = 15
	aliasRate     = 3
)

// checkRate makes twice as many requests as a rate allows. It requires rate × times of them to
// succeed, and no more than that plus what has drained meanwhile.
func checkRate(t *testing.T, rate, times int, request func() rigtest.Response) error {
	t.Helper()
	admitted, began := 0, time.Now()
	for range 2 * rate * times {
		if resp := request(); resp.Status < http.StatusMultipleChoices {
			admitted++
		} else {
			rateLimited(t, resp)
		}
	}
	least := rate * times
	most := min(least+int(time.Since(began).Minutes()*float64(least)), 2*least-1)
	if admitted < least || admitted > most {
		return fmt.Errorf("%d requests got through, want %d to %d", admitted, least, most)
	}
	return nil
}

func TestRates(t *testing.T) {
	args := []string{fmt.Sprint("--key-rate=", keyRate), fmt.Sprint("--workspace-rate=", workspaceRate), fmt.Sprint("--alias-rate=", aliasRate)}
	onOwn(t, rig.SplitOptions{Args: args}, func(t *testing.T, k *kurz) {
		// A busy machine can make Redis late, and then a call is counted locally. So each may try again.
		withTeam := func(name string, check func(*testing.T, team) error) {
			t.Run(name, func(t *testing.T) {
				eventually.Within(t, promptly, func() error { return check(t, k.newTeam(t)) })
			})
		}
		withTeam("a key has one rate over all instances", func(t *testing.T, tm team) error {
			return checkRate(t, keyRate, 1, func() rigtest.Response { return tm.get(t, "/v1/keys") })
		})
		withTeam("keys share their workspace's rate", func(t *testing.T, tm team) error {
			keys := []api{tm.api, k.with(k.admin.newKey(t, tm.id, workspaceAdmin)), k.with(k.admin.newKey(t, tm.id, workspaceAdmin))}
			turn := 0
			return checkRate(t, workspaceRate, 1, func() rigtest.Response {
				turn++
				return keys[turn%len(keys)].get(t, "/v1/keys")
			})
		})
		withTeam("aliases are stricter", func(t *testing.T, tm team) error {
			err := checkRate(t, aliasRate, 1, func() rigtest.Response { return tm.try(t, &newLink{Url: newURL(), Alias: unique("scarce")}) })
			tm.plainLink(t)
			return err
		})
		for _, verb := range []string{"batchUpdate", "batchDelete"} {
			tooMany := `{"links": [` + strings.Repeat(`{"code": "a"},`, keyRate) + `{"code": "a"}]}`
			refused(t, k.newTeam(t).changeMany(t, verb, tooMany), http.StatusTooManyRequests, "smaller batches")
		}
		t.Run("an update asks for no aliases", func(t *testing.T) {
			tm := k.newTeam(t)
			editor := k.with(k.admin.newKey(t, tm.id, linksWrite))
			update := &kurzv1.ImportLinksRequest{Update: true}
			for _, result := range resultsIn(t, tm.batch(t, plainRows(aliasRate+1)), aliasRate+1) {
				update.Links = append(update.Links, &kurzv1.PortableLink{Code: result.GetLink().GetCode(), Url: newURL()})
			}
			contains(t, "the reply", editor.post(t, "/v1/links:import", update).Body, "UPDATED")
			for _, row := range update.GetLinks() {
				row.Code = unique("new")
			}
			refused(t, editor.post(t, "/v1/links:import", update), http.StatusTooManyRequests, "aliases")
		})
		withTeam("a batch counts its rows", func(t *testing.T, tm team) error {
			resultsIn(t, tm.batch(t, plainRows(keyRate)), keyRate)
			if resp := tm.batch(t, plainRows(keyRate)); resp.Status != http.StatusTooManyRequests {
				return fmt.Errorf("a second batch of a minute's worth: %s", resp)
			}
			return nil
		})
		t.Run("the admin has no rate", func(t *testing.T) {
			for range 2*workspaceRate + 1 {
				k.admin.create(t, &newLink{Url: newURL(), Alias: unique("plenty")})
			}
		})
		if k.split() {
			rigtest.Check(t, k.Redis.Kill())
			withTeam("without Redis each instance counts alone", func(t *testing.T, tm team) error {
				return checkRate(t, keyRate, len(k.Creates), func() rigtest.Response { return tm.get(t, "/v1/keys") })
			})
		}
	})
}
