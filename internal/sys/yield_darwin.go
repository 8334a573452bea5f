package sys

func yield() {}
