import java.util.ArrayList;
import java.util.List;

/** Runs several of Job's modes at once, so that one tuning has to suit them all. */
public class Together {
  public static void main(String[] jobs) throws Exception {
    List<Thread> threads = new ArrayList<>();
    for (String job : jobs) {
      threads.add(new Thread(() -> {
        try {
          Job.main(job.split(":"));
        } catch (Exception error) {
          throw new IllegalStateException(error);
        }
      }));
    }
    threads.forEach(Thread::start);
    for (Thread thread : threads) {
      thread.join();
    }
  }
}
