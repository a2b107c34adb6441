"""Float64 references, written from each op's definition in ggml and never from its spec."""
