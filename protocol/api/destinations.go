package api

// Destination is a lake that relay.yaml names.
type Destination struct {
	Name    string `json:"name"`
	URL     string `json:"url" doc:"Without its parameters."`
	Classic bool   `json:"classic" doc:"Whether it is written for old readers."`
}
