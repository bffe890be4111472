<configuration>
  <property><name>hadoop.security.authentication</name><value>kerberos</value></property>
</configuration>
