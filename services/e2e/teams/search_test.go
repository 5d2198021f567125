package teams

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

func TestSearchByTextTagCreatorAndDate(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		tm := k.newTeam(t)
		key := tm.newKey(t, "", linksWrite)
		var last time.Time
		add := func(by api, request *newLink) *kurzv1.Link {
			// Links of the same millisecond have no order.
			eventually.Within(t, promptly, func() error {
				if time.Since(last) < 2*time.Millisecond {
					return errors.New("the clock stands still")
				}
				return nil
			})
			l := by.create(t, request)
			last = l.GetCreatedAt().AsTime()
			return l
		}
		report := add(tm.api, &newLink{Url: newURL(), Title: "Spring Report Über", Tags: []string{"Print"}})
		shop := add(k.with(key), &newLink{Url: "https://example.com/spring-shop", Tags: []string{"print", "web"}})
		tm.remove(t, add(tm.api, &newLink{Url: newURL(), Title: "spring", Tags: []string{"print"}}))
		autumn := add(k.with(key), &newLink{Url: newURL(), Title: "Autumn report", Tags: []string{"printer"}})
		named := add(tm.api, &newLink{Url: newURL(), Alias: unique("springtime")})

		at := func(l *kurzv1.Link) string { return l.GetCreatedAt().AsTime().Format(time.RFC3339Nano) }
		for query, want := range map[string][]*kurzv1.Link{
			"query=SPRING":               {named, shop, report},
			"query=report+spring":        {report},
			"query=%C3%BCber":            {report},
			"query=nowhere":              nil,
			"tag=print":                  {shop, report},
			"created_by=" + key.GetId():  {autumn, shop},
			"created_after=" + at(shop):  {named, autumn, shop},
			"created_before=" + at(shop): {report},
			"query=report&created_by=" + key.GetId() + "&created_before=" + at(named): {autumn},
		} {
			sameList(t, query, tm.search(t, query), codesOf(want...))
		}
		sameList(t, "pages of one", tm.search(t, "query=spring&page_size=1"), codesOf(named, shop, report))
		tm.edit(t, report, `{"tags":["web"]}`)
		sameList(t, "the new tag", tm.search(t, "tag=web"), codesOf(shop, report))
	})
}

func TestSearchByShortURLTagsDomainAndState(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		tm := k.newTeam(t)
		reader, domain := k.with(tm.newKey(t, "", linksRead)), tm.newDomain(t)
		books := tm.create(t, &newLink{Url: "https://grüße.example/", Tags: []string{"print", "web"}})
		branded := tm.create(t, &newLink{Url: newURL(), Alias: unique("café"), Domain: domain, Tags: []string{"web"}, Disabled: true})
		once, unused := tm.create(t, &newLink{Url: newURL(), MaxClicks: 1}), tm.create(t, &newLink{Url: newURL(), MaxClicks: 1, Title: "unused"})
		equal(t, "status of the only click", k.edge.Get(t, once.GetCode()).Status, http.StatusFound)
		deleted := tm.create(t, &newLink{Url: newURL(), Tags: []string{"print", "gone"}})
		tm.remove(t, deleted)

		for query, want := range map[string]*kurzv1.Link{
			"query=" + url.QueryEscape(books.GetShortUrl()):          books,
			"query=" + url.QueryEscape(domain+"/"+branded.GetCode()): branded,
			"query=" + url.QueryEscape("grüße"):                      books,
			"tags=WEB&tags=print":                                    books,
			"domain=" + domain:                                       branded,
			"state=LINK_STATE_DISABLED":                              branded,
			"state=LINK_STATE_EXPIRED":                               once,
			"state=LINK_STATE_ACTIVE&query=unused":                   unused,
			"state=LINK_STATE_DELETED&tag=print":                     deleted,
		} {
			sameList(t, query, reader.search(t, query), codesOf(want))
		}
		refused(t, reader.get(t, "/v1/links?state=gone"), http.StatusBadRequest, "state")

		var tags []string
		for token, more := "", true; more; more = token != "" {
			page := decode(t, reader.get(t, "/v1/tags?page_size=1&page_token="+token), new(kurzv1.ListTagsResponse))
			for _, tag := range page.GetTags() {
				tags = append(tags, fmt.Sprint(tag.GetName(), " ", tag.GetLinks()))
			}
			token = page.GetNextPageToken()
		}
		sameList(t, "the tags", tags, []string{"print 1", "web 2"})
	})
}
