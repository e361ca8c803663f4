//go:build linux

package main

import (
	"fmt"
	"slices"
)

// inTurns runs some tools one after another, and that so many times, so that a
// machine's drift falls on all alike. It returns each tool's samples.
func inTurns[T any](turns int, tools ...func() (T, error)) ([][]T, error) {
	samples := make([][]T, len(tools))
	for range max(turns, 1) {
		for i, tool := range tools {
			sample, err := tool()
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], sample)
		}
	}
	return samples, nil
}

func repeat[T any](times int, tool func() (T, error)) ([]T, error) {
	samples, err := inTurns(times, tool)
	if err != nil {
		return nil, err
	}
	return samples[0], nil
}

func median[T any](samples []T, value func(T) float64) float64 {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = value(s)
	}
	return middle(values)
}

func middle(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// ratio divides one tool's figure by another's in each turn. It gives the median, with the least and the most.
func ratio[T any](over, under []T, value func(T) float64) string {
	ratios := make([]float64, len(over))
	for turn := range ratios {
		ratios[turn] = value(over[turn]) / value(under[turn])
	}
	return fmt.Sprintf("%.2f (%.2f to %.2f)", middle(ratios), slices.Min(ratios), slices.Max(ratios))
}

func wallTime(u usage) float64 { return u.wall }

func cpuTime(u usage) float64 { return u.cpu }

func peakMemory(u usage) float64 { return u.peak }
