package links

import (
	"fmt"

	"github.com/kurz-links/kurz/pkg/shortcode"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

// TagChange adds and removes tags, and keeps a link's others. Letter case is ignored. A tag that is both
// removed and added keeps its position, and gets the spelling in Add.
type TagChange struct{ Add, Remove []string }

func (c TagChange) apply(s *link.Settings) error {
	if len(c.Add)+len(c.Remove) == 0 {
		return nil
	}
	added, removed := byFolded(c.Add), byFolded(c.Remove)
	var tags []string
	has := map[string]bool{}
	for _, tag := range s.Tags {
		folded := shortcode.Fold(tag)
		if removed[folded] != "" {
			tag = added[folded]
			if tag == "" || has[folded] {
				continue
			}
		}
		tags, has[folded] = append(tags, tag), true
	}
	for _, tag := range c.Add {
		if folded := shortcode.Fold(tag); !has[folded] {
			tags, has[folded] = append(tags, tag), true
		}
	}
	if len(tags) > maxTags {
		return &FieldError{"add_tags", fmt.Sprintf("the link would have %d tags, over the limit of %d", len(tags), maxTags)}
	}
	s.Tags = tags
	return nil
}

// byFolded returns the first spelling of each tag, under its folded form.
func byFolded(tags []string) map[string]string {
	spellings := make(map[string]string, len(tags))
	for _, tag := range tags {
		if folded := shortcode.Fold(tag); spellings[folded] == "" {
			spellings[folded] = tag
		}
	}
	return spellings
}
