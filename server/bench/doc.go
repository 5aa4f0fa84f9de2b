// Package bench measures a real hub beside its floors and its peers, in one run. See docs/performance.md.
package bench
