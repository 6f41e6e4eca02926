module kubewright.invalid/agent

go 1.26.0

require (
	github.com/aws/aws-sdk-go-v2 v1.51.1
	github.com/klauspost/compress v1.20.2
	github.com/vishvananda/netlink v1.3.1
	golang.org/x/sys v0.50.0
)

require (
	github.com/aws/smithy-go v1.31.2 // indirect
	github.com/vishvananda/netns v0.0.5 // indirect
)
