// Package demo runs pledger in a scratch folder, fed by simulated providers.
package demo
