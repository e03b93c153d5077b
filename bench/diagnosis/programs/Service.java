import java.util.ArrayList;
import java.util.List;

/** usage: Service healthy|gc|safepoint|lock. Three "http" threads serve beside the planted cause. */
public class Service {
    interface Work {
        void run() throws InterruptedException;
    }

    static final Object monitor = new Object();
    static final List<int[]> live = new ArrayList<>();
    static volatile long result;

    /** Once compiled, a loop that counts with an int has no safepoint poll. */
    static long counted(int turns) {
        long sum = 0;
        for (int i = 0; i < turns; i++) {
            sum += (sum ^ i) * 31 % 7;
        }
        return sum;
    }

    static void handle() {
        synchronized (monitor) {
            result++;
        }
        result = counted(20_000);
    }

    static void refresh() throws InterruptedException {
        synchronized (monitor) {
            Thread.sleep(20);
        }
    }

    static void repeat(String name, int pauseMs, Work work) {
        new Thread(() -> {
            try {
                while (true) {
                    Thread.sleep(pauseMs);
                    work.run();
                }
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        }, name).start();
    }

    static void plant(String cause) {
        if (cause.equals("gc")) {
            for (int i = 0; i < 3_000_000; i++) {
                live.add(new int[2]);
            }
            repeat("janitor", 150, System::gc);
        } else if (cause.equals("safepoint")) {
            repeat("report", 1, () -> result = counted(60_000_000));
            repeat("janitor", 150, Thread::getAllStackTraces);
        } else if (cause.equals("lock")) {
            repeat("refresher", 10, Service::refresh);
        }
    }

    public static void main(String[] args) throws InterruptedException {
        for (int i = 0; i < 30_000; i++) {
            result = counted(1000);
        }
        plant(args[0]);
        for (int i = 0; i < 3; i++) {
            repeat("http-" + i, 4, Service::handle);
        }
        Thread.sleep(300);
        System.out.println("ready");
    }
}
