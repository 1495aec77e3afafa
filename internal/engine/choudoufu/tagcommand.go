package choudoufu

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// TaggingProgram is the executable that writes tags.
const TaggingProgram = "aws"

// maxAddressTags is the number of tags over which choudoufu may split a long address.
const maxAddressTags = 4

var (
	// taggingOperations are the AWS CLI operations that add tags and leave a resource's other tags unchanged.
	taggingOperations = []string{"create-tags", "add-tags", "add-tags-to-resource", "tag-resource"}
	// resourceOptions are the options with which those operations select a resource.
	resourceOptions = []string{"--resources", "--resource-id", "--resource-arn", "--resource-arns", "--resource-name"}
)

// parseTaggingCommand validates commandLine, the AWS CLI command that choudoufu proposed for adopting this row's
// resource. It returns the command's arguments without the program name. It returns an error if the command does
// anything other than add this row's tags to that resource.
//
// The error's text completes the phrase "its command" in [AdoptionRow.Reason], and so is an input of the digest.
func (r *AdoptionRow) parseTaggingCommand(commandLine string) ([]string, error) {
	words, isLiteral := splitShellWords(commandLine)
	if !isLiteral {
		return nil, errors.New("needs a shell")
	}
	isTagging := len(words) >= 4 && words[0] == TaggingProgram && isLowercaseName(words[1]) &&
		slices.Contains(taggingOperations, words[2])
	if !isTagging {
		return nil, errors.New("is not one of the AWS CLI's that add tags")
	}
	options, err := groupOptionValues(words[3:])
	if err != nil {
		return nil, err
	}
	resourceOptionCount := 0
	for _, option := range slices.Sorted(maps.Keys(options)) {
		if err := r.checkOption(option, options[option]); err != nil {
			return nil, err
		}
		if slices.Contains(resourceOptions, option) {
			resourceOptionCount++
		}
	}
	if resourceOptionCount != 1 || options["--tags"] == nil {
		return nil, errors.New("does not name one resource and its tags")
	}
	return words[1:], nil
}

// groupOptionValues maps each option in args to the values that follow it. Values before any option have the key "". It
// returns an error if an option is repeated.
func groupOptionValues(args []string) (map[string][]string, error) {
	options := map[string][]string{}
	currentOption := ""
	for _, arg := range args {
		if !strings.HasPrefix(arg, "-") {
			options[currentOption] = append(options[currentOption], arg)
			continue
		}
		if _, isRepeated := options[arg]; isRepeated {
			return nil, errors.New("repeats an option")
		}
		options[arg] = nil
		currentOption = arg
	}
	return options, nil
}

// checkOption returns an error unless option is known and its values are the ones that this row needs.
func (r *AdoptionRow) checkOption(option string, values []string) error {
	onlyValue := ""
	if len(values) == 1 {
		onlyValue = values[0]
	}
	switch {
	case option == "--tags":
		if !r.matchesTags(values) {
			return errors.New("does not write just these two tags")
		}
	case slices.Contains(resourceOptions, option):
		// Require exactly the row's identity, as a plain value. The AWS CLI would replace file://NAME with the file's
		// content, and would parse JSON as a list of resources.
		if onlyValue != r.Identity || !isSafeTagValue(onlyValue) || strings.Contains(onlyValue, "://") {
			return errors.New("does not name just this resource")
		}
	case option == "--region":
		if !isLowercaseName(onlyValue) {
			return errors.New("has no proper region")
		}
	case option == "--endpoint-url":
		endpoint, err := url.Parse(onlyValue)
		if err != nil || endpoint.Scheme != "https" && endpoint.Scheme != "http" || endpoint.User != nil {
			return errors.New("has no proper endpoint")
		}
	default:
		return errors.New("has an argument that Sluice does not know")
	}
	return nil
}

// matchesTags reports whether tags are exactly the row's estate tag followed by its address tag. A long address
// continues in the tags tofu-address-2 to tofu-address-4.
func (r *AdoptionRow) matchesTags(tags []string) bool {
	if len(tags) < 2 || len(tags) > 1+maxAddressTags {
		return false
	}
	if tags[0] != "Key="+EstateTag+",Value="+r.Estate || !isLowercaseName(r.Estate) {
		return false
	}
	var address strings.Builder
	for i, tag := range tags[1:] {
		key := AddressTag
		if i > 0 {
			key = fmt.Sprintf("%s-%d", AddressTag, i+1)
		}
		part, hasKey := strings.CutPrefix(tag, "Key="+key+",Value=")
		if !hasKey || !isSafeTagValue(part) {
			return false
		}
		address.WriteString(part)
	}
	return address.String() == r.AddressTagValue
}

// isLowercaseName reports whether text is not empty, has only lowercase letters, digits and hyphens, and does not start
// with a hyphen.
func isLowercaseName(text string) bool {
	return text != "" && text[0] != '-' && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

// isSafeTagValue reports whether text has only characters that AWS allows in a tag. That excludes the comma, which
// would start another field. Leading and trailing spaces are refused too, because the CLI would drop them.
func isSafeTagValue(text string) bool {
	isForbidden := func(char rune) bool {
		return !unicode.IsLetter(char) && !unicode.IsNumber(char) && !strings.ContainsRune(" +-=._:/@", char)
	}
	return text != "" && text == strings.TrimSpace(text) && !strings.ContainsFunc(text, isForbidden)
}

// splitShellWords splits line into unquoted and single-quoted words. isLiteral is false if line has any other shell
// syntax, such as an expansion, an operator or an unclosed quote.
func splitShellWords(line string) (words []string, isLiteral bool) {
	for line = strings.TrimLeft(line, " "); line != ""; line = strings.TrimLeft(line, " ") {
		var word strings.Builder
		for line != "" && line[0] != ' ' {
			switch {
			case line[0] == '\'':
				quoted, rest, isClosed := strings.Cut(line[1:], "'")
				if !isClosed {
					return nil, false
				}
				word.WriteString(quoted)
				line = rest
			case strings.HasPrefix(line, `\'`):
				word.WriteByte('\'')
				line = line[2:]
			case line[0] == '-' || isLowercaseName(line[:1]):
				word.WriteByte(line[0])
				line = line[1:]
			default:
				return nil, false
			}
		}
		words = append(words, word.String())
	}
	return words, true
}
