package api

import "fmt"

const maxPages = 200

// ListAllPages calls fetchPage with page 1, 2 and so on until hasNext is false, and returns the items of all pages. It
// fails if there are more than maxPages pages, because a partial list could omit an important item, such as a request
// for changes. resourceName is a plural noun, such as "reviews", that names the items in the error message.
func ListAllPages[T any](
	resourceName string, fetchPage func(page int) (items []T, hasNext bool, err error),
) ([]T, error) {
	var allItems []T
	for page := 1; page <= maxPages; page++ {
		items, hasNext, err := fetchPage(page)
		if err != nil {
			return nil, err
		}
		allItems = append(allItems, items...)
		if !hasNext {
			return allItems, nil
		}
	}
	return nil, fmt.Errorf("the forge has more than %d pages of %s, which is the most that Sluice reads; "+
		"close or delete some of them", maxPages, resourceName)
}

// MapSlice returns the result of convert for each of items.
func MapSlice[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
