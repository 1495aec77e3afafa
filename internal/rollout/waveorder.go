package rollout

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"

	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// WaveOrder is an assignment of roots to waves that an external planner computed.
type WaveOrder struct {
	// waveIndexes maps the directory of a root to an index in isCanaryWave.
	waveIndexes  map[string]int
	isCanaryWave []bool
}

// waveOrderFile is the output of "choudoufu live-waves -json".
type waveOrderFile struct {
	FormatVersion string `json:"format_version"`
	Waves         []struct {
		Number   int      `json:"wave"`
		IsCanary bool     `json:"canary"`
		RootDirs []string `json:"roots"`
	} `json:"waves"`
}

// ParseWaveOrder parses the output of "choudoufu live-waves -json". The directories in content are relative to baseDir.
func ParseWaveOrder(content []byte, baseDir string) (*WaveOrder, error) {
	var file waveOrderFile
	text, err := textutil.DecodeText(content)
	if err == nil {
		err = json.Unmarshal(text, &file)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf(`the file is not the output of "choudoufu live-waves -json": %w`, err)
	case file.FormatVersion != "" && file.FormatVersion != "1":
		return nil, fmt.Errorf(`the file has format_version %q, and only "1" is supported; upgrade sluice`,
			file.FormatVersion)
	case len(file.Waves) == 0:
		return nil, errors.New(`the file has no waves; write it with "choudoufu live-waves -json", without -wave`)
	}

	order := &WaveOrder{waveIndexes: map[string]int{}}
	for i, wave := range file.Waves {
		if i > 0 && wave.Number < file.Waves[i-1].Number {
			return nil, fmt.Errorf("wave %d is listed after wave %d; sort the waves by number",
				wave.Number, file.Waves[i-1].Number)
		}
		order.isCanaryWave = append(order.isCanaryWave, wave.IsCanary)
		for _, rootDir := range wave.RootDirs {
			dir := path.Join(baseDir, rootDir)
			if order.hasDirectory(dir) {
				return nil, fmt.Errorf("root %q is listed twice; remove one entry", rootDir)
			}
			order.waveIndexes[dir] = i
		}
	}
	return order, nil
}

func (o *WaveOrder) hasDirectory(dir string) bool {
	_, isListed := o.waveIndexes[dir]
	return isListed
}

// groupIntoLayers groups allRoots into one layer for each wave of o. It omits the roots that o does not list.
func (o *WaveOrder) groupIntoLayers(allRoots []*roots.Root) []layer {
	layers := make([]layer, len(o.isCanaryWave))
	for _, root := range allRoots {
		if index, isListed := o.waveIndexes[root.Dir]; isListed {
			layers[index].isCanary = o.isCanaryWave[index]
			layers[index].rootNames = append(layers[index].rootNames, root.Name)
		}
	}
	return layers
}
