#include "receivers/inbox.h"

#include "core/pipeline/dispatcher.h"

/* Past this, news of ports is left to a light sweep. */
enum { NEWS_LIMIT = 1 << 16 };

void inbox_init(struct inbox *inbox, struct wakeup *wakeup)
{
    *inbox = (struct inbox){.lock = PTHREAD_MUTEX_INITIALIZER, .wakeup = wakeup};
}

void inbox_destroy(struct inbox *inbox)
{
    VECTOR_FREE(&inbox->news);
}

void inbox_post(struct inbox *inbox, struct news news)
{
    pthread_mutex_lock(&inbox->lock);
    if (inbox->news.count == NEWS_LIMIT)
        VECTOR_PUSH(&inbox->news, (struct news){.kind = NEWS_SUSPICION});
    if (inbox->news.count < NEWS_LIMIT || news.kind >= NEWS_HANDOVER)
        VECTOR_PUSH(&inbox->news, news);
    if (news.kind == NEWS_PORT_STATE)
        inbox->has_port_news = true;
    pthread_mutex_unlock(&inbox->lock);
    dispatcher_wake_soon(inbox->wakeup);
}

news_list inbox_take(struct inbox *inbox)
{
    pthread_mutex_lock(&inbox->lock);
    news_list taken = inbox->news;
    inbox->news = (news_list){0};
    inbox->has_port_news = false;
    pthread_mutex_unlock(&inbox->lock);
    return taken;
}
