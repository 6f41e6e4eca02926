package stage

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"strconv"

	"kubewright.invalid/agent/internal/disk"
)

// part is a group's share of a payload.
type part struct {
	Files map[string]entry
	// Pool is the hash of the payload with the files that the node's pool shares, if there is one. Files overlay those.
	Pool string
}

// entry is a whole file, or Edits to the pool's file at its path: the lines that replace a line, by its index.
type entry struct {
	File
	Edits map[string][]string
}

func (p Payload) part(group string) (found part, err error) {
	if raw := p.Groups[group]; raw != nil {
		err = json.Unmarshal(raw, &found)
	}
	return found, err
}

// whole returns the files that need nothing of the pool's.
func (p part) whole() Set {
	set := Set{}
	for path, each := range p.Files {
		if each.Edits == nil {
			set[path] = each.File
		}
	}
	return set
}

func (p part) awaitsPool() bool {
	return p.Pool != "" && p.Pool != disk.Hash(filepath.Join(disk.State, payloadFile("pool")))
}

func loadPart(kind, group string) (part, error) {
	var payload Payload
	if err := Load(kind, &payload); err != nil {
		return part{}, err
	}
	return payload.part(group)
}

func (p part) withPool(group string) (Set, error) {
	if p.awaitsPool() {
		return nil, differs("the pool's files staged for %s are not those that this run sent", group)
	}
	set := Set{}
	if p.Pool != "" {
		shared, err := loadPart("pool", group)
		if err != nil {
			return nil, err
		}
		set = shared.whole()
	}
	for path, each := range p.Files {
		if each.Edits == nil {
			continue
		}
		file, shared := set[path]
		lines, fits := edited(file.Lines, each.Edits)
		if !shared || !fits {
			return nil, differs("the edits staged for %s do not fit the pool's file", path)
		}
		file.Lines = lines
		set[path] = file
	}
	maps.Copy(set, p.whole())
	return set, nil
}

func edited(lines []string, edits map[string][]string) (result []string, fits bool) {
	used := 0
	for index, line := range lines {
		if replacement, named := edits[strconv.Itoa(index)]; named {
			result = append(result, replacement...)
			used++
		} else {
			result = append(result, line)
		}
	}
	return result, used == len(edits)
}

// PoolState tells whether the staged files name a pool's payload, and whether one that they name has yet to be staged.
func PoolState() (named, awaited bool, err error) {
	var payload Payload
	if err := Load("files", &payload); err != nil {
		return false, false, err
	}
	for group := range payload.Groups {
		own, err := payload.part(group)
		if err != nil {
			return false, false, err
		}
		named, awaited = named || own.Pool != "", awaited || own.awaitsPool()
	}
	return named, awaited, nil
}

// WithoutPool returns those of a group's staged files that are known before the pool's are.
func WithoutPool(group string) (Set, error) {
	own, err := loadPart("files", group)
	return own.whole(), err
}
