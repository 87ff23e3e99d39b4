#include "engine/core/thread_executor.hpp"

#include "engine/core/task_queue.hpp"

namespace esr {

std::unique_ptr<Executor> thread_executor(int threads) {
    auto queue = std::make_unique<TaskQueue>();
    queue->set_threads(threads);
    return queue;
}

}  // namespace esr
