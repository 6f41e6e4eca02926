"""Reads a cluster that kubeadm or Kubespray built, and says what cluster file it is."""
