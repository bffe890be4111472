// Package suggest finds what a user probably meant to type.
package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

const mostListed = 16

// Hint returns a sentence that names the choice nearest to typed, or else lists the choices.
func Hint(typed string, choices []string) string {
	best, bestDistance := "", max(1, len(typed)/3)+2
	for _, choice := range choices {
		if d := levenshtein.Distance(strings.ToLower(typed), strings.ToLower(choice), nil); d < bestDistance {
			best, bestDistance = choice, d
		}
	}
	if best != "" {
		return fmt.Sprintf("Did you mean `%s`?", best)
	}
	if len(choices) == 0 {
		return "There are none to choose from."
	}
	listed := slices.Sorted(slices.Values(choices))
	if len(listed) > mostListed {
		listed = append(listed[:mostListed], "and more")
	}
	return "Choose from: " + strings.Join(listed, ", ") + "."
}
