/* The sweeper thread. It takes a turn whenever there is a reply, a trap, an order or a deadline. */
#pragma once

/* The body of the thread; `context` is the SM. */
void turns_run(void *context);
