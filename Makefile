.PHONY: build demo up lint test

build:
	cargo build --workspace

demo up: build
	@$(or $(CARGO_TARGET_DIR),target)/debug/sluice-e2e $@

lint:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings

test: lint build
	cargo test --workspace
