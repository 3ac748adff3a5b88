BENCH_PROGRAMS := $(BUILD)/tests/bench/floor $(BUILD)/tests/bench/stopwatch

$(BENCH_PROGRAMS): $(BUILD)/%: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(WARNINGS) $(CFLAGS) -o $@ $<

.PHONY: bench bench-programs
bench-programs: system-tests $(BENCH_PROGRAMS)

bench:
	$(call prepare,bench,bench-programs)
	@tests/bench/run $(TOPICS)
