package route

import (
	"strings"

	"github.com/valyala/fasthttp"
)

// ReplaceParameter returns url without any parameter called name, however that is escaped. Unless value is empty, it
// then adds name=value at the end of the query. Neither may need escaping. The rest of url stays as it is.
func ReplaceParameter(url, name, value string) string {
	base, _, _ := strings.Cut(url, "#")
	path, query, hasQuery := strings.Cut(base, "?")
	var kept []string
	if query != "" {
		for parameter := range strings.SplitSeq(query, "&") {
			escaped, _, _ := strings.Cut(parameter, "=")
			if string(fasthttp.AppendUnquotedArg(nil, []byte(escaped))) != name {
				kept = append(kept, parameter)
			}
		}
	}
	if value != "" {
		if last := len(kept) - 1; last >= 0 && kept[last] == "" {
			kept = kept[:last]
		}
		kept = append(kept, name+"="+value)
	}
	if len(kept) > 0 || hasQuery && query == "" {
		path += "?" + strings.Join(kept, "&")
	}
	return path + url[len(base):]
}
