import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/** A server that counts visits in a file in its account's home. */
public class Server {
    public static void main(String[] args) throws IOException {
        Path visits = Path.of(System.getProperty("user.home"), ".visits");
        Files.writeString(visits, "", StandardOpenOption.CREATE, StandardOpenOption.APPEND);

        int port = Integer.parseInt(System.getenv("PORT"));
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", port), 0);
        server.createContext("/healthz", exchange -> reply(exchange, "ok"));
        server.createContext("/visit", exchange -> {
            Files.writeString(visits, ".", StandardOpenOption.APPEND);
            reply(exchange, Long.toString(Files.size(visits)));
        });
        server.start();
    }

    static void reply(HttpExchange exchange, String text) throws IOException {
        exchange.sendResponseHeaders(200, 0);
        exchange.getResponseBody().write(text.getBytes());
        exchange.close();
    }
}
