import java.util.concurrent.*;

/** A pool whose tasks sleep while they hold the one lock. */
public class Pool {
    static final Object lock = new Object();

    public static void main(String[] args) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(8);
        for (int task = 0; task < Integer.parseInt(args[0]); task++) {
            pool.submit(() -> {
                synchronized (lock) {
                    Thread.sleep(10);
                }
                return null;
            });
        }
        pool.shutdown();
        pool.awaitTermination(1, TimeUnit.MINUTES);
    }
}
