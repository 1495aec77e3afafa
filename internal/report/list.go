package report

// maxExpandedItems is how many items of a long list are shown before the rest are collapsed.
const maxExpandedItems = 6

// bulletList is the data of the "list" template. Its items are Markdown, and those beyond limits.maxItems are omitted.
type bulletList struct {
	items  []string
	limits *displayLimits
}

func (l *bulletList) addItem(item string) { l.items = append(l.items, item) }

// Len returns the number of items, including the omitted ones.
func (l bulletList) Len() int { return len(l.items) }

func (l bulletList) listIncluded() []string { return l.items[:min(len(l.items), l.limits.maxItems)] }

// ListExpanded returns the items that are shown outside the collapsed <details> element.
func (l bulletList) ListExpanded() []string {
	// Show all items if only one would be collapsed, because collapsing it would not save a line.
	if included := l.listIncluded(); len(included) <= maxExpandedItems+1 {
		return included
	}
	return l.items[:maxExpandedItems]
}

// ListCollapsed returns the items that go in a <details> element after the expanded ones.
func (l bulletList) ListCollapsed() []string { return l.listIncluded()[len(l.ListExpanded()):] }

// CountOmitted returns the number of items that exceed the limit.
func (l bulletList) CountOmitted() int { return len(l.items) - len(l.listIncluded()) }

// interleaveLists returns the first item of each of lists, then the second item of each, and so on. Callers pass one
// list for each group of roots, so that a group with many items cannot cause another group's first item to be collapsed
// or omitted.
func interleaveLists(lists [][]string) []string {
	var items []string
	for len(lists) > 0 {
		var remaining [][]string
		for _, list := range lists {
			if len(list) > 0 {
				items = append(items, list[0])
				remaining = append(remaining, list[1:])
			}
		}
		lists = remaining
	}
	return items
}
