// libs: -pthread -rdynamic
// plugin plugin: gcc -DPLUGIN
// waits: for a lock
// expect: deadlock | dynamic loader's lock
// A plugin's constructor takes the registry's lock, under the loader's. Another thread takes the
// two in the other order.
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#ifdef PLUGIN
void register_plugin(void);
__attribute__((constructor)) static void start(void) { register_plugin(); }
#else
static pthread_mutex_t registry = PTHREAD_MUTEX_INITIALIZER;
static sem_t is_loading;

void register_plugin(void) {
  sem_post(&is_loading);
  pthread_mutex_lock(&registry);
  pthread_mutex_unlock(&registry);
}

static void* load(void* unused) { return dlopen("./plugin.so", RTLD_NOW); }

int main(void) {
  pthread_t loader;
  sem_init(&is_loading, 0, 0);
  pthread_mutex_lock(&registry);
  pthread_create(&loader, NULL, load, NULL);
  sem_wait(&is_loading);
  if (getenv("FIXED")) pthread_mutex_unlock(&registry);
  return dlopen("libm.so.6", RTLD_NOW) == NULL || pthread_join(loader, NULL);
}
#endif
