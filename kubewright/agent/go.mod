module kubewright.invalid/agent

go 1.26
