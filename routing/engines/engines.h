/* The engines that OpenSM offers, under its names. docs/engines.md says what each one does. */
#pragma once

#include "routing/engine.h"

extern const struct engine minhop_engine, dor_engine, updn_engine, dnup_engine, ftree_engine,
    file_engine, sssp_engine, dfsssp_engine, lash_engine, nue_engine, torus_engine;
