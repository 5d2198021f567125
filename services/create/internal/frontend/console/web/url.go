package web

import (
	"net/url"
	"strings"
	"unicode"
)

// LocalPath returns path if it can only lead to this origin, and "/" otherwise.
func LocalPath(path string) string {
	unsafe := func(r rune) bool { return r == '\\' || unicode.IsControl(r) }
	if !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "//") || strings.ContainsFunc(path, unsafe) {
		return "/"
	}
	return path
}

// URL joins a path and the parameters that are not empty.
func URL(path string, query url.Values) string {
	kept := url.Values{}
	for name, values := range query {
		for _, value := range values {
			if value != "" {
				kept.Add(name, value)
			}
		}
	}
	return strings.TrimSuffix(path+"?"+kept.Encode(), "?")
}

// Pager has the URLs of a list's first and next page. Each is empty if there is no such page to go to.
type Pager struct{ First, Next string }

// Pager returns the pager of the list at path, whose page token is in the query parameter "page".
func (r *Request) Pager(path, nextToken string) (p Pager) {
	if r.Query("page") != "" {
		p.First = path
	}
	if nextToken != "" {
		p.Next = URL(path, url.Values{"page": {nextToken}})
	}
	return p
}

// LinkName identifies a link. It goes in a page's query, because a browser would rewrite a code
// such as ".." or "a/b" in the path.
type LinkName struct {
	Code   string `json:"code"`
	Domain string `json:"domain"`
}

// LinkName returns the link that the query names.
func (r *Request) LinkName() LinkName { return LinkName{r.Query("code"), r.Query("domain")} }

// NameOf returns the name of the link that an API message is about.
func NameOf(m interface {
	GetCode() string
	GetDomain() string
},
) LinkName {
	return LinkName{m.GetCode(), m.GetDomain()}
}

// Values returns the name as query parameters.
func (n LinkName) Values() url.Values { return url.Values{"code": {n.Code}, "domain": {n.Domain}} }

// At returns the URL of the page at path for this link.
func (n LinkName) At(path string) string { return URL(path, n.Values()) }

func (n LinkName) String() string { return n.Domain + "/" + n.Code }
