/*
 * The one list of the routing engines besides auto. The option's parser, its help and the chain of
 * engines are all made from it. A row ENGINE(x, ...) needs an x_engine in routing/engines/.
 */
#pragma once

#define NAMED_ENGINES(ENGINE)                                                                      \
    ENGINE(minhop, "minhop")                                                                       \
    ENGINE(updn, "updn")                                                                           \
    ENGINE(dnup, "dnup")                                                                           \
    ENGINE(ftree, "ftree")                                                                         \
    ENGINE(dor, "dor")                                                                             \
    ENGINE(file, "file")                                                                           \
    ENGINE(sssp, "sssp")                                                                           \
    ENGINE(dfsssp, "dfsssp")                                                                       \
    ENGINE(lash, "lash")                                                                           \
    ENGINE(nue, "nue")                                                                             \
    ENGINE(torus, "torus-2QoS")

#define DEFINE_ENGINE_NAME(id, name)                                                               \
    static const char id##_engine_name[] __attribute__((unused)) = name;
NAMED_ENGINES(DEFINE_ENGINE_NAME)

/* As in ", minhop, updn". */
#define ENGINE_AFTER_COMMA(id, name) ", " name
#define ENGINE_NAMES_TEXT NAMED_ENGINES(ENGINE_AFTER_COMMA)
