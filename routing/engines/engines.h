/* The engines that OpenSM offers, under its names. docs/engines.md says what each one does. */
#pragma once

#include "core/policy/engine_names.h"
#include "routing/engine.h"

#define DECLARE_ENGINE(id, name) extern const struct engine id##_engine;
NAMED_ENGINES(DECLARE_ENGINE)
