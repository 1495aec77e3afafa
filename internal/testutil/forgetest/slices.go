package forgetest

import "slices"

func findFirst[T any](items []T, matches func(T) bool) (first T, found bool) {
	if index := slices.IndexFunc(items, matches); index >= 0 {
		return items[index], true
	}
	return first, false
}

// filterItems returns a new slice with the items that match.
func filterItems[T any](items []T, matches func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !matches(item) })
}

// reverseItems returns a reversed copy of items.
func reverseItems[T any](items []T) []T {
	reversed := slices.Clone(items)
	slices.Reverse(reversed)
	return reversed
}

// renderItems returns the JSON of each of items. The result is never nil, so that it encodes as a JSON array.
func renderItems[T any](items []T, render func(T) jsonObject) []jsonObject {
	rendered := make([]jsonObject, len(items))
	for i, item := range items {
		rendered[i] = render(item)
	}
	return rendered
}
